"""The networks that a pivot model starts from: any pretrained T5, or the paper's Transformer from scratch."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from torch import Tensor
from torch.nn import functional as F

from qgcore.errors import InputError, is_out_of_memory
from qgcore.pivot.model.layers import TransformerConfig, Weights
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.windows import EOS, PAD, UNKNOWN
from qgcore.pivot.settings import HEAD_WIDTH, TrainSettings
from qgcore.runtime.encoders import read_tokenizer
from qgcore.storage import hub, text_files

_SKIP_GRAM_EPOCHS = 3
_DIGESTED_VALUES = 256  # at each end of a tensor


@dataclass(frozen=True)
class Backbone:
    """A network's configuration, first weights and vocabulary."""

    config: TransformerConfig
    weights: Weights
    tokenizer: Tokenizer

    def fingerprint(self) -> str:
        """Identify the weights wherever they are stored, by a digest of each tensor's first and last values."""
        digest = hashlib.sha256()
        for name, weight in sorted(self.weights.items()):
            blocks = weight if isinstance(weight, tuple) else (weight,)
            shape = (sum(map(len, blocks)), *blocks[0].shape[1:])
            first = torch.cat([block.flatten()[:_DIGESTED_VALUES] for block in blocks])[:_DIGESTED_VALUES]
            last = torch.cat([block.flatten()[-_DIGESTED_VALUES:] for block in blocks])[-_DIGESTED_VALUES:]
            digest.update(f"{name}{shape}".encode())
            digest.update(torch.cat([first, last]).numpy().tobytes())
        return digest.hexdigest()[:16]


def load_t5(model: hub.ModelRef) -> Backbone:
    """Read a T5 that transformers saved, without importing transformers."""
    folder = hub.fetch(model)
    t5_config = text_files.read_json(str(folder / "config.json"))
    model_type = t5_config.get("model_type")
    if model_type != "t5":
        raise InputError(f"{model.name}: is a {model_type} model; give a T5, such as google/flan-t5-small")
    if not (folder / "tokenizer.json").exists():
        raise InputError(f"{model.name}: has no tokenizer.json; save its tokenizer there with transformers")
    tokenizer = read_tokenizer(str(folder / "tokenizer.json"))
    config = _convert_t5_config(t5_config)
    try:
        # The embeddings are not copied. In a mapping of their own, they keep none of the layers' pages resident.
        weights = _t5_embeddings(_memory_map(folder)) | _t5_layers(folder, config)
    except (KeyError, SafetensorError) as error:
        raise InputError(f"{model.name}: its weights are damaged or incomplete ({error}); fetch it again") from error
    return Backbone(config, weights, tokenizer)


def _convert_t5_config(t5: dict[str, Any]) -> TransformerConfig:
    gated, _, activation = t5.get("feed_forward_proj", "relu").rpartition("-")
    # The first T5s scale the decoder's output. Before transformers 5, only the tying of embeddings said so.
    is_scaled = t5.get("scale_decoder_outputs", t5.get("tie_word_embeddings", True))
    return TransformerConfig(
        vocabulary=t5["vocab_size"],
        width=t5["d_model"],
        heads=t5["num_heads"],
        head_width=t5["d_kv"],
        feed_forward=t5["d_ff"],
        encoder_layers=t5["num_layers"],
        decoder_layers=t5.get("num_decoder_layers") or t5["num_layers"],
        activation=activation,
        gated=bool(gated),
        position_buckets=t5["relative_attention_num_buckets"],
        max_distance=t5.get("relative_attention_max_distance", 128),
        epsilon=t5["layer_norm_epsilon"],
        output_scale=t5["d_model"] ** -0.5 if is_scaled else 1.0,
    )


def _memory_map(folder: Path) -> dict[str, Tensor]:
    return {name: weight for path in folder.glob("*.safetensors") for name, weight in load_file(path).items()}


def _t5_embeddings(stored: dict[str, Tensor]) -> Weights:
    embedding = stored["shared.weight"].float()
    return {"embedding": embedding, "output.weight": stored.get("lm_head.weight", embedding).float()}


def _t5_layers(folder: Path, config: TransformerConfig) -> Weights:
    """Name the layers' weights as `Network` does."""
    mapped = _memory_map(folder)
    weights: Weights = {}
    for stack, layer_count in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers)):
        position_bias = mapped[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        weights[f"{stack}_bias.weight"] = position_bias.float().clone()
        weights[f"{stack}_norm.weight"] = mapped[f"{stack}.final_layer_norm.weight"].float().clone()
        for index in range(layer_count):
            layer = _t5_layer(folder, f"{stack}.block.{index}.layer", config.gated)
            weights |= {f"{stack}.{index}.{name}.weight": weight for name, weight in layer.items()}
    return weights


def _t5_layer(folder: Path, block: str, gated: bool) -> Weights:
    """Map one layer. Projections that share an input become the blocks of one matrix.

    Pages stay resident for as long as their mapping lives. So each layer has its own, which ends when the layer is
    converted for inference.
    """
    mapped = _memory_map(folder)

    def matrix(name: str) -> Tensor:
        return mapped[f"{name}.weight"].float()

    def blocks(prefix: str, *names: str) -> tuple[Tensor, ...]:
        return tuple(matrix(f"{prefix}.{name}") for name in names)

    def norm(prefix: str) -> Tensor:
        return matrix(f"{prefix}.layer_norm").clone()

    is_decoder = block.startswith("decoder")
    feed_forward = f"{block}.2" if is_decoder else f"{block}.1"
    layer: Weights = {
        "attention.norm": norm(f"{block}.0"),
        "attention.qkv": blocks(f"{block}.0.SelfAttention", "q", "k", "v"),
        "attention.out": matrix(f"{block}.0.SelfAttention.o"),
        "feed_forward.norm": norm(feed_forward),
        "feed_forward.expand": blocks(f"{feed_forward}.DenseReluDense", *(["wi_0", "wi_1"] if gated else ["wi"])),
        "feed_forward.out": matrix(f"{feed_forward}.DenseReluDense.wo"),
    }
    if is_decoder:
        layer["cross.norm"] = norm(f"{block}.1")
        layer["cross.query"] = matrix(f"{block}.1.EncDecAttention.q")
        layer["cross.key_value"] = blocks(f"{block}.1.EncDecAttention", "k", "v")
        layer["cross.out"] = matrix(f"{block}.1.EncDecAttention.o")
    return layer


def paper_config(settings: TrainSettings, vocabulary: int) -> TransformerConfig:
    """Describe the paper's Transformer at the size that the settings give."""
    return TransformerConfig(
        vocabulary=vocabulary,
        width=settings.width,
        heads=settings.width // HEAD_WIDTH,
        head_width=HEAD_WIDTH,
        feed_forward=4 * settings.width,
        encoder_layers=settings.layers,
        decoder_layers=settings.layers,
        from_scratch=True,
        dropout=settings.dropout,
    )


def random_backbone(config: TransformerConfig, tokenizer: Tokenizer) -> Backbone:
    """Draw the first weights of a network that trains from scratch."""
    weights: Weights = {}
    for name, parameter in Network(config).named_parameters():
        if name.endswith("norm.weight"):
            weights[name] = torch.ones(parameter.shape)
        elif "bias" in name:
            weights[name] = torch.zeros(parameter.shape)
        else:
            # A branch's last matrix starts small, so that depth does not swamp the embeddings.
            gain = (2 * config.encoder_layers) ** -0.5 if name.endswith("out.weight") else 1.0
            weights[name] = gain * torch.randn(parameter.shape) * parameter.shape[1] ** -0.5
    return Backbone(config, weights, tokenizer)


def train_vocabulary(texts: Sequence[str], size: int) -> Tokenizer:
    """Train a sentencepiece unigram vocabulary of `size` pieces, or of as many as the texts give."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(" ".join(text.split()) for text in texts),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNKNOWN,
            bos_id=-1,
            num_threads=1,  # the pieces depend on the number of threads
            minloglevel=2,
        )
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"no vocabulary of {size} pieces fits this text ({error}); give a larger one") from error
    trained = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = [(trained.id_to_piece(index), trained.get_score(index)) for index in range(len(trained))]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=UNKNOWN))
    tokenizer.normalizer = normalizers.Replace(Regex(r"\s+"), " ")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens([trained.id_to_piece(index) for index in (PAD, EOS, UNKNOWN)])
    tokenizer.encode_special_tokens = True
    return tokenizer


def set_skip_gram(embedding: Tensor, tokenizer: Tokenizer, texts: Sequence[str], seed: int) -> None:
    """Give each piece that the texts use its skip-gram vector, centred and at the length of a random one."""
    try:
        from gensim.models import Word2Vec
    except ImportError as error:
        raise InputError("the paper's backbone needs gensim; install pivotqa with its 'paper' extra") from error
    sentences = [encoding.tokens for encoding in tokenizer.encode_batch(list(texts), add_special_tokens=False)]
    trained = Word2Vec(
        sentences,
        vector_size=embedding.shape[1],
        sg=1,
        min_count=1,
        epochs=_SKIP_GRAM_EPOCHS,
        workers=1,
        seed=seed % 2**32,
    ).wv
    pieces = [piece for piece in trained.index_to_key if tokenizer.token_to_id(piece) is not None]
    vectors = torch.tensor(trained[pieces])
    embedding[[tokenizer.token_to_id(piece) for piece in pieces]] = F.normalize(vectors - vectors.mean(0))
