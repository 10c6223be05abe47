from dataclasses import replace

import pytest
import torch

from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode import generation, scoring
from qgcore.pivot.decode.scoring import score_questions
from qgcore.pivot.model.batches import collate, collate_questions, collate_spans
from qgcore.pivot.model.windows import EOS, make_windows
from qgcore.pivot.settings import Decoding
from qgcore.runtime.devices import Hardware

CPU = Hardware(torch.device("cpu"), torch.float32)
TEXT = "The mill was built in 1902 — by the town. It closed in May."


def pair(answer, question, text=TEXT):
    return text, text.index(answer), text.index(answer) + len(answer), question


def check_against_the_search(model, texts, tolerance):
    decoding = Decoding(beams=2)
    asked = [item for batch in generation.generate(model, texts, decoding) for item in batch.questions]
    pairs = [(texts[item.paragraph], item.start, item.end, item.question) for item in asked]
    pivots, questions = zip(*score_questions(model, pairs, decoding.length_penalty), strict=True)
    assert len(asked) >= len(texts)
    assert pivots == pytest.approx([item.pivot_probability for item in asked], abs=tolerance)
    assert questions == pytest.approx([item.question_score for item in asked], abs=tolerance)


@pytest.mark.parametrize("folder", ["tiny_generator", "paper_generator"])
def test_the_models_own_questions_get_the_searchs_scores(request, folder, texts, monkeypatch):
    """They pass as tokens: a tiny model's are not those that the tokenizer makes of their text, and may be cut off."""
    model = load_model(request.getfixturevalue(folder)).place(CPU, merge=True)
    limit = model.shape.max_question_tokens
    monkeypatch.setattr(generation, "detokenize", lambda tokenizer, tokens, *_: tokens)
    monkeypatch.setattr(scoring, "_question_tokens", lambda model, tokens: [*tokens, EOS][:limit])
    check_against_the_search(model, texts[:8], 1e-3)


def test_a_models_scale_multiplies_its_question_scores(tiny_generator):
    model, pairs = load_model(tiny_generator).place(CPU, merge=True), [pair("1902", "When was the mill built?")]
    ((pivot, question),) = score_questions(model, pairs, 0.9)
    model.shape = replace(model.shape, score_scale=2.5)
    assert score_questions(model, pairs, 0.9) == [pytest.approx((pivot, 2.5 * question))]


@pytest.mark.hub
@pytest.mark.parametrize(
    ("int8", "dtype", "tolerance"),
    [(False, torch.float32, 1e-3), (True, torch.float32, 0.25), (True, torch.bfloat16, 0.25)],
)
def test_the_shipped_models_own_questions_get_the_searchs_scores(texts, int8, dtype, tolerance):
    model = load_model(metadata.folder_of("small")).place(replace(CPU, int8=int8, dtype=dtype), merge=True)
    check_against_the_search(model, texts[:3], tolerance)


@torch.inference_mode()
def test_the_softmax_takes_in_the_questions_own_pieces_once_each(untrained):
    untrained.common_pieces = untrained.common_pieces[:4]
    model, question = untrained.place(CPU, merge=True).eval(), "Why? Why the XX?"
    tokens = [*model.tokenizer.encode(question).ids, EOS]
    (window,) = make_windows(model.tokenizer, TEXT, model.shape)
    batch, targets = collate([window], model.device), collate_questions([[tokens]], model.device)
    spans, _ = collate_spans([[window.span_of(*pair("1902", "")[1:3])]], model.device)
    decoded = model.network.decode(targets, model.cross_kv(model.encode(batch), batch, spans))
    pieces = sorted({0, 1, 2, 3, *window.tokens, *tokens})
    steps = model.network.logits(decoded, torch.tensor(pieces)).log_softmax(-1)
    expected = sum(float(step[pieces.index(token)]) for step, token in zip(steps, tokens, strict=True))
    actual = score_questions(model, [pair("May", "Zq!"), pair("1902", question)], 0.5)
    assert actual[1][1] == pytest.approx(expected / len(tokens) ** 0.5, abs=1e-4)


def test_a_score_does_not_depend_on_its_batch_and_a_window_is_encoded_once(untrained, questions):
    untrained.common_pieces = untrained.common_pieces[:4]
    model = untrained.place(CPU, merge=True).eval()
    pairs = [pair("1902", question.text) for question in questions[:20]]
    pairs.insert(3, pair("mill", "What is old?", "An old mill."))
    alone = [score for item in pairs for score in score_questions(model, [item], 0.9)[0]]
    encoded, encode = [], model.encode
    model.encode = lambda batch: encoded.append(len(batch.tokens)) or encode(batch)
    assert [score for both in score_questions(model, pairs, 0.9) for score in both] == pytest.approx(alone, abs=1e-4)
    assert sum(encoded) == 2


def test_a_score_that_cannot_be_had_is_none(untrained):
    model, long = untrained.place(CPU, merge=True).eval(), " ".join([TEXT] * 40)
    unplaced = [pair("—", "What?"), (long, 0, len(long), "What?"), ("", 0, 0, "What?"), (TEXT, 6, 6, "What?")]
    *actual, overlong, across = score_questions(model, [*unplaced, pair("May", "Why " * 500), pair("town. It", "?")], 1)
    assert actual == [(None, None)] * 4
    assert overlong[0] > 0
    assert overlong[1] is None
    assert across[0] == 0 > across[1]
    assert score_questions(model, [], 1) == []
