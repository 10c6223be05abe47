"""Models of the real shapes with random weights, for a machine that cannot download them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import (
    PreTrainedTokenizerFast,
    RobertaConfig,
    RobertaForQuestionAnswering,
    T5Config,
    T5ForConditionalGeneration,
)

from benchmarks.generate import QUESTION_TOKENS, shipped_backbone
from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import save_model
from qgcore.pivot.model.backbones import load_t5
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import PAD
from qgcore.storage import hub
from qgcore.verifier.head import VerdictHead
from qgcore.verifier.model import HEAD_PREFIX

_T5 = {"vocab_size": 32128, "d_kv": 64, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
_BACKBONES = {
    "google/flan-t5-small": {"d_model": 512, "d_ff": 1024, "num_layers": 8, "num_heads": 6},
    "google/flan-t5-base": {"d_model": 768, "d_ff": 2048, "num_layers": 12, "num_heads": 12},
}
VERIFIER_FILE = "verifier.weights"
_ROBERTA = {"vocab_size": 50265, "max_position_embeddings": 514, "type_vocab_size": 1}

ConfigChanges = Mapping[str, int] | None  # sizes for a transformers config, in place of the real ones


def write_generator(folder: str, name: str, texts: Sequence[str], sizes: ConfigChanges = None) -> tuple[str, str]:
    """Write a generator like the shipped one of that name, and return the folders of its backbone and its adapter."""
    backbone = f"{folder}/t5"
    adapter = f"{folder}/pivot"
    config = T5Config(**{**_T5, **_BACKBONES[shipped_backbone(name).name], **(sizes or {})}, decoder_start_token_id=PAD)
    T5ForConditionalGeneration(config).save_pretrained(backbone)
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=_word_tokenizer(texts, special), **special).save_pretrained(backbone)

    source = hub.pin(backbone)
    loaded = load_t5(source)
    shape = metadata.read_metadata(metadata.SHIPPED_FOLDERS[name]).shape
    shape = replace(shape, max_question_tokens=QUESTION_TOKENS)  # it would never end a question itself
    save_model(adapter, PivotModel(loaded, shape), metadata.ModelMetadata(source, loaded.fingerprint(), shape, {}))
    return backbone, adapter


def write_reader(folder: str, texts: Sequence[str], layers: int, sizes: ConfigChanges = None) -> str:
    """Write a RoBERTa reader of so many layers, with a file like the shipped verifier's, and return its folder."""
    config = RobertaConfig(**{**_ROBERTA, "num_hidden_layers": layers, **(sizes or {})})
    RobertaForQuestionAnswering(config).save_pretrained(folder)
    save_file(VerdictHead(config.hidden_size).state_dict(prefix=HEAD_PREFIX), f"{folder}/{VERIFIER_FILE}")
    special = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
    tokenizer = _word_tokenizer(texts, special)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), trim_offsets=False)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    return folder


def _word_tokenizer(texts: Sequence[str], special: Mapping[str, str]) -> Tokenizer:
    """Make a tokenizer with a token for each word of the texts, after the special ones."""
    tokenizer = Tokenizer(models.WordLevel(unk_token=special["unk_token"]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(texts, trainers.WordLevelTrainer(special_tokens=list(special.values())))
    return tokenizer
