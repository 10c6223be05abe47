"""The usual generators: the answer is marked in the text, so each answer has a pass of its own."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from jobs.benchmarks.generate import BEAMS, STEPS, Course
from jobs.benchmarks.measuring import own_peak_mb, seconds
from qgcore import device, hub
from qgcore.corpus.settings import GenerateSettings
from qgcore.pivot.backbone import read_tokenizer
from qgcore.pivot.settings import Decoding, ModelShape
from qgcore.pivot.windows import PAD, cut, pad

_BATCH_SIZES = {"cpu": (4, 12, 32), "cuda": (64, 256, 512)}
_PLAIN_JOB_BATCH = 12
_FLAN_T5_SMALL = {"vocab_size": 32128, "d_model": 512, "d_kv": 64, "d_ff": 1024, "num_layers": 8, "num_heads": 6}

Rows = list[list[int]]


def transformers(course: Course, precision: str) -> dict[str, Any]:
    return _best_rates(course, partial(_generate, _load_t5(course, precision)))


def ctranslate2(course: Course, precision: str) -> dict[str, Any]:
    from ctranslate2 import Translator
    from ctranslate2.converters import TransformersConverter

    tokenizer, place = read_tokenizer(f"{course.backbone}/tokenizer.json"), device.choose(course.device).device
    with tempfile.TemporaryDirectory() as folder:
        TransformersConverter(course.backbone).convert(folder, quantization=precision, force=True)
        translator = Translator(folder, place.type, compute_type=precision, intra_threads=course.threads)

    def translate(rows: Rows, beams: int) -> None:
        pieces = [list(map(tokenizer.id_to_token, row)) for row in rows]
        translator.translate_batch(pieces, beam_size=beams, min_decoding_length=STEPS, max_decoding_length=STEPS)

    return _best_rates(course, translate)


@torch.inference_mode()
def plain_job(course: Course, pairs: Sequence[dict[str, Any]]) -> float:
    """Questions a second of writing and reading back these pairs in float32. The answers are given to it free."""
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    t5, tokenizer = _load_t5(course, "float32"), read_tokenizer(f"{course.backbone}/tokenizer.json")
    folder = hub.fetch(hub.pin(GenerateSettings.reader))
    reader, words = AutoModelForQuestionAnswering.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    pairs = sorted(pairs, key=lambda pair: len(pair["context"]))

    def work() -> None:
        for at in range(0, len(pairs), _PLAIN_JOB_BATCH):
            questions, texts = (
                [pair[key] for pair in pairs[at : at + _PLAIN_JOB_BATCH]] for key in ("question", "context")
            )
            steps = max(len(tokenizer.encode(question)) for question in questions)  # a batch waits for its longest
            _generate(t5, [cut(tokenizer, text, ModelShape())[0].tokens for text in texts], Decoding.beams, steps)
            inputs = words(
                questions, texts, padding=True, truncation="only_second", max_length=384, return_tensors="pt"
            )
            reader(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"])

    return len(pairs) / seconds(work)


def write_random_backbone(folder: str, texts: Sequence[str]) -> None:
    """One of flan-t5-small's size, with a token for each word of the texts."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

    options = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": PAD}
    T5ForConditionalGeneration(T5Config(**_FLAN_T5_SMALL, **options)).save_pretrained(folder)
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(texts, trainers.WordLevelTrainer(special_tokens=list(special.values())))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)


def _load_t5(course: Course, precision: str) -> Any:
    from transformers import T5ForConditionalGeneration

    torch.set_num_threads(course.threads)
    model: Any = T5ForConditionalGeneration.from_pretrained(course.backbone, dtype=precision)
    return model.to(device.choose(course.device).device).eval()


def _generate(model: Any, rows: Rows, beams: int, steps: int = STEPS) -> None:
    tokens = pad(rows, -1, model.device)
    lengths = {"min_new_tokens": steps, "max_new_tokens": steps}
    model.generate(tokens.clamp(min=PAD), attention_mask=tokens >= 0, num_beams=beams, **lengths).tolist()


def _best_rates(course: Course, ask: Callable[[Rows, int], None]) -> dict[str, Any]:
    """A question costs a peer the same however many its paragraph has, so it is timed at the default number."""
    tokenizer = read_tokenizer(f"{course.backbone}/tokenizer.json")
    windows = [window.tokens for text in course.texts for window in cut(tokenizer, text, ModelShape())]
    rows = sorted(windows * Decoding.per_paragraph, key=len)
    ask(rows[:2], 2)  # warms up

    def rate(size: int, beams: int) -> float:
        return len(rows) / sum(seconds(partial(ask, rows[at : at + size], beams)) for at in range(0, len(rows), size))

    sizes = _BATCH_SIZES[device.choose(course.device).device.type]
    best = {f"{beams} beams": max((rate(size, beams), size) for size in sizes) for beams in BEAMS}
    return {
        "questions_per_second": {beams: round(found, 2) for beams, (found, _) in best.items()},
        "batch_size": {beams: size for beams, (_, size) in best.items()},
        "peak_memory_mb": own_peak_mb(),
    }
