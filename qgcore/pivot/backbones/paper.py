"""The paper's backbone: a Transformer trained from scratch, with a vocabulary and embeddings made from the data."""

import io
from collections.abc import Sequence

import sentencepiece
import torch
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from torch import Tensor

from qgcore.errors import InputError, is_out_of_memory
from qgcore.pivot.model.backbone import Backbone
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.windows import EOS, PAD, UNKNOWN
from qgcore.pivot.settings import HEAD_WIDTH, TrainSettings

_SKIP_GRAM_EPOCHS = 3


def train_vocabulary(texts: Sequence[str], size: int) -> Tokenizer:
    """A sentencepiece unigram vocabulary of `size` pieces, or of as many as the texts give."""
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
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens([pieces[index][0] for index in (PAD, EOS, UNKNOWN)])
    tokenizer.encode_special_tokens = True
    return tokenizer


def paper_sizes(settings: TrainSettings, vocabulary: int) -> TransformerConfig:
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


def random_backbone(sizes: TransformerConfig, tokenizer: Tokenizer) -> Backbone:
    weights = {}
    for name, place in Network(sizes, rank=0, adapted_encoder_layers=0).named_parameters():
        if name.endswith("norm.weight"):
            weights[name] = torch.ones(place.shape)
        elif "bias" in name:
            weights[name] = torch.zeros(place.shape)
        else:  # a branch's last matrix starts small, so that depth does not swamp the embeddings
            gain = (2 * sizes.encoder_layers) ** -0.5 if name.endswith("out.weight") else 1.0
            weights[name] = gain * torch.randn(place.shape) * place.shape[1] ** -0.5
    return Backbone(sizes, weights, tokenizer)


def set_skip_gram(embedding: Tensor, tokenizer: Tokenizer, texts: Sequence[str], seed: int) -> None:
    """Give each piece that the texts use its skip-gram vector, centred and at the length of a random one."""
    try:
        from gensim.models import Word2Vec
    except ImportError as error:
        raise InputError("the paper's backbone needs gensim; install pivotqa with its 'paper' extra") from error
    rows = [encoding.tokens for encoding in tokenizer.encode_batch(list(texts), add_special_tokens=False)]
    options = {"sg": 1, "min_count": 1, "epochs": _SKIP_GRAM_EPOCHS, "workers": 1, "seed": seed % 2**32}
    trained = Word2Vec(rows, vector_size=embedding.shape[1], **options).wv
    known = [piece for piece in trained.index_to_key if tokenizer.token_to_id(piece) is not None]
    vectors = torch.tensor(trained[known])
    embedding[[tokenizer.token_to_id(p) for p in known]] = torch.nn.functional.normalize(vectors - vectors.mean(0))
