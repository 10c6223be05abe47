import math
import random
from dataclasses import replace
from itertools import pairwise

import pytest
import torch

from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.generation import batch_tokens, generate
from qgcore.pivot.decode.proposals import balance_brackets, propose_spans
from qgcore.pivot.model.batches import collate
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.windows import make_windows
from qgcore.pivot.settings import Decoding, ModelShape
from qgcore.runtime import devices
from qgcore.text import MAX_ANSWER_CHARACTERS, word_spans


def candidates(model, texts, **decoding):
    return [candidate for batch in generate(model, texts, Decoding(**decoding)) for candidate in batch.questions]


def test_answers_are_whole_words_that_do_not_overlap_whatever_the_text(untrained):
    untrained.shape = replace(untrained.shape, max_question_tokens=2, window_tokens=80)
    rng = random.Random(0)
    pieces = [
        "the",
        "1,200",
        "🎉",
        "cafe\u0301",
        "東京",
        "U.S.",
        "Ends.",
        "a-b",
        "</s>",
        "\n",
        "  ",
        "$5",
        "x" * 90,
        "…",
    ]
    texts = [" ".join(rng.choices(pieces, k=rng.randint(1, 60))) for _ in range(40)] + ["", " ", "?!"]
    actual = candidates(untrained, texts, beams=1)
    assert len(actual) > 80
    for index, text in enumerate(texts):
        spans = sorted((c.start, c.end) for c in actual if c.paragraph == index)
        assert len(spans) <= 4
        assert {start for start, _ in spans} <= {start for start, _ in word_spans(text)}
        assert {end for _, end in spans} <= {end for _, end in word_spans(text)}
        assert all(first[1] <= second[0] for first, second in pairwise(spans))


@pytest.mark.parametrize("unit", ["東京", "東京,", "x", "A.", "aB3+/"])
def test_text_without_spaces_holds_no_answer_and_is_not_encoded(untrained, unit):
    untrained.shape = replace(untrained.shape, max_question_tokens=2)
    run, encoded, encode = unit * (19_000 // len(unit)), [], untrained.encode
    untrained.encode = lambda batch: encoded.append(len(batch.tokens)) or encode(batch)
    assert list(generate(untrained, [run], Decoding())) == [([], 1)]
    assert not encoded
    actual = candidates(untrained, [f"The mill closed. {run}"], beams=1)
    assert 0 < max(item.end for item in actual) <= len("The mill closed")
    assert encoded == [1]


def test_no_answer_is_overlong_however_few_its_tokens(untrained):
    text = " ".join(["東" * 90] * 10)
    (window,) = make_windows(untrained.tokenizer, text, untrained.shape)
    scores = torch.full((len(window.tokens), untrained.shape.max_answer_tokens), -torch.inf)
    for end, probability in ((len(text), 0.9), (90, 0.1)):
        first, last = window.span_of(0, end)
        scores[first, last - first] = math.log(probability)
    assert len(text) > MAX_ANSWER_CHARACTERS
    assert [(pivot.start, pivot.end) for pivot in propose_spans(scores[None], [window], [text], [2])[0]] == [(0, 90)]


def test_a_long_paragraph_is_asked_about_from_start_to_end(untrained, texts):
    untrained.shape = replace(untrained.shape, max_question_tokens=2)
    text = " ".join(texts[:5])
    assert len(make_windows(untrained.tokenizer, text, untrained.shape)) in (3, 4)
    starts = sorted(c.start for c in candidates(untrained, [text], beams=1))
    assert len(starts) == 4
    assert starts[0] < len(text) * 0.4 < len(text) * 0.6 < starts[-1]


def test_windows_cover_the_text_and_break_between_sentences(tokenizer, texts):
    text, shape = " ".join(texts), ModelShape()
    windows = make_windows(tokenizer, text, shape)
    assert max(len(window.tokens) for window in windows) <= shape.window_tokens
    inner = [t for w in windows for t, sentence in zip(w.tokens, w.sentences, strict=True) if sentence >= 0]
    assert inner == tokenizer.encode(text).ids
    assert all(max(a.sentences) < min(s for s in b.sentences if s >= 0) for a, b in pairwise(windows))


@pytest.mark.parametrize(("answer", "words"), [('"Old Mill"', "Old Mill"), ("1902.", "1902"), ("ill", "Mill")])
def test_a_gold_answer_snaps_to_whole_words(tokenizer, answer, words):
    text = '"Old Mill" closed in 1902.'
    (window,) = make_windows(tokenizer, text, ModelShape())
    first, last = window.span_of(text.index(answer), text.index(answer) + len(answer))
    assert text[window.word_starts[first] : window.word_ends[last]] == words


def test_a_gold_answer_belongs_to_one_window_only(tokenizer, texts):
    text = " ".join(texts[:4])
    windows = make_windows(tokenizer, text, ModelShape())
    assert all(sum(w.span_of(*span) is not None for w in windows) == 1 for span in word_spans(text)[::5])


@pytest.mark.parametrize(
    ("span", "expected"),
    [("ten (10", "ten (10)"), ("ten (10) so", "ten (10) so"), ('so "they', None), ('they say" now', '"they say" now')],
)
def test_an_answer_keeps_its_brackets_paired(span, expected):
    text = 'It is ten (10) so "they say" now.'
    actual = balance_brackets(text, text.index(span), text.index(span) + len(span))
    assert (actual and text[slice(*actual)]) == expected


@pytest.mark.hub
@pytest.mark.parametrize("name", metadata.SHIPPED_FOLDERS)
def test_a_shipped_model_asks_about_each_answer(name):
    text = "The Eiffel Tower was completed in 1889. It was built by the firm of Gustave Eiffel."
    asked = {text[c.start : c.end]: c.question for c in candidates(load_model(metadata.folder_of(name)), [text])}
    assert asked["1889"].startswith(("When", "In what year", "What year"))
    assert asked["Gustave Eiffel"].startswith(("Who", "What firm", "Which firm", "What company"))


def test_a_batch_that_runs_out_of_memory_is_halved_and_loses_no_row(untrained, texts):
    untrained.shape = replace(untrained.shape, max_question_tokens=2)
    whole, encode = candidates(untrained, texts[:7], beams=1), untrained.encode

    def small_memory(batch):
        if len(batch.tokens) > 2:
            raise torch.OutOfMemoryError
        return encode(batch)

    untrained.encode = small_memory
    assert [c[:4] for c in candidates(untrained, texts[:7], beams=1)] == [c[:4] for c in whole]


def test_a_phrase_with_several_likely_ends_outranks_a_likelier_word(untrained):
    text = "In May the town was built by the school of the river."
    (window,) = make_windows(untrained.tokenizer, text, untrained.shape)
    scores = torch.zeros(len(window.tokens), len(window.tokens))
    phrases = {
        "May": 0.3,
        "built by the school": 0.2,
        "built by the school of": 0.26,
        "built by the school of the": 0.24,
    }
    for phrase, probability in phrases.items():
        first, last = window.span_of(text.index(phrase), text.index(phrase) + len(phrase))
        scores[first, last - first] = probability
    (actual,) = propose_spans(scores.log()[None], [window], [text], [2])
    assert [text[pivot.start : pivot.end] for pivot in actual] == ["built by the school of", "May"]


@torch.inference_mode()
def test_a_windows_answers_do_not_depend_on_its_batch(untrained, texts):
    paragraphs, counts = [texts[0], "The mill.", texts[3][:200], texts[5]], [1, 4, 8, 2]
    windows = [make_windows(untrained.tokenizer, text, untrained.shape)[0] for text in paragraphs]
    batch = collate(windows, untrained.device)
    scores = untrained.predictor(untrained.encode(batch), batch)[1]
    alone = [
        propose_spans(row[None, : len(window.tokens)], [window], [text], [count])[0]
        for row, window, text, count in zip(scores, windows, paragraphs, counts, strict=True)
    ]
    assert propose_spans(scores, windows, paragraphs, counts) == alone
    assert [len(alone[index]) for index in (0, 2, 3)] == [1, 8, 2]


def test_with_more_windows_than_answers_the_likeliest_of_any_window_are_kept(untrained, texts):
    untrained.shape = replace(untrained.shape, max_question_tokens=2)
    text = " ".join(texts[:5])
    windows = len(make_windows(untrained.tokenizer, text, untrained.shape))
    offered = candidates(untrained, [text], beams=1, per_paragraph=windows)
    likeliest = sorted(offered, key=lambda candidate: -candidate.pivot_probability)[:2]
    assert candidates(untrained, [text], beams=1, per_paragraph=2) == likeliest


@pytest.mark.parametrize(
    ("heads", "layers", "gibibytes", "tokens"),
    [(6, 8, 4.5, 131_072), (6, 8, 4.4, 131_072), (12, 12, 4.6, 65_536), (12, 12, 80, 524_288), (12, 12, 0, 1024)],
)
def test_a_gpus_batch_fits_the_model_and_the_free_memory(monkeypatch, heads, layers, gibibytes, tokens):
    monkeypatch.setattr(devices, "batch_memory", lambda _: int(gibibytes * 2**30))
    config = TransformerConfig(32128, 512, heads, 64, 1024, layers, layers)
    assert batch_tokens(config, devices.Hardware(torch.device("cuda"), torch.bfloat16)) == tokens


def test_long_paragraphs_share_a_batch_and_keep_the_questions_that_they_get_alone(untrained, texts):
    paragraphs = [" ".join(texts[:8]), texts[0][:200], " ".join(texts[4:12])]
    decoding = Decoding(per_paragraph=1, beams=1)
    (batch,) = generate(untrained, paragraphs, decoding)
    assert batch.paragraphs == 3
    together = [(question.start, question.question) for question in sorted(batch.questions)]
    alone = [candidates(untrained, [paragraph], beams=1, per_paragraph=1)[0] for paragraph in paragraphs]
    assert together == [(question.start, question.question) for question in alone]
