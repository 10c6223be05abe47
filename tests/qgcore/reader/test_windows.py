import random

import pytest
import torch

from qgcore.datasets.squad import Answer, read_questions
from qgcore.reader import windows
from qgcore.reader.model import Reader
from qgcore.reader.prediction import best_span
from qgcore.reader.settings import Windowing
from qgcore.storage import hub

SMALL = Windowing(length=40, overlap=10, question_tokens=8)


@pytest.fixture(scope="module")
def tokenizer(tiny_bert):
    return Reader(hub.pin(tiny_bert), trained=False).tokenizer


def test_windows_cover_any_context_and_fit_the_length(tokenizer, texts):
    rng, words = random.Random(0), " ".join(texts).split()
    pairs = [tuple(" ".join(rng.choices(words, k=rng.randint(1, most))) for most in (30, 150)) for _ in range(300)]
    cut = windows.cut(tokenizer, pairs, SMALL)
    assert max(len(window.tokens) for window in cut) == SMALL.length
    for source, (_, context) in enumerate(pairs):
        own = [window for window in cut if window.source == source]
        covered = {tuple(offset) for window in own for offset in window.offsets.tolist()}
        assert covered == set(tokenizer.encode(context, add_special_tokens=False).offsets)
        assert [window.is_last for window in own] == [False] * (len(own) - 1) + [True]


def test_only_windows_that_hold_the_whole_answer_point_at_it(tokenizer, questions):
    for question in questions:
        answer, labelled = question.answers[0], 0
        for window in windows.cut(tokenizer, [(question.text, question.context)], SMALL):
            first, last = (token - window.context_start for token in window.label(answer))
            if first >= 0:
                assert (window.offsets[first, 0], window.offsets[last, 1]) == (answer.start, answer.end)
                labelled += 1
            assert window.label(None) == (0, 0)
        assert labelled


def test_spaces_around_an_answer_and_special_tokens_in_the_text_do_no_harm(tokenizer):
    (window,) = windows.cut(tokenizer, [("the", " the [SEP] in ")], SMALL)
    assert window.tokens.tolist().count(tokenizer.token_to_id("[SEP]")) == 2
    assert window.label(Answer(" the ", 0)) == (3, 3)


def test_the_best_span_lies_in_the_context_in_order_and_within_the_length(tokenizer):
    context = "the in of and was"
    (window,) = windows.cut(tokenizer, [("the", context)], SMALL)
    start = torch.tensor([50.0, 50, 50, 5, 0, 3, 0, 0, 50])
    end = torch.tensor([50.0, 50, 50, 0, 1, 0, 4, 9, 50])
    assert best_span(window, start, end, context, max_tokens=3)[:3] == ("of and was", 7, 12.0)
    assert best_span(window, start, end, context, max_tokens=30).text == context


@pytest.mark.parametrize(("rest", "expected"), [(" the", "the"), ("", "")])
def test_an_unknown_token_of_any_length_makes_no_overlong_answer(tokenizer, rest, expected):
    context = "x" * 19_000 + rest
    (window,) = windows.cut(tokenizer, [("the", context)], SMALL)
    logits = torch.zeros(len(window.tokens))
    logits[window.context_start] = 9
    assert best_span(window, logits, logits, context, max_tokens=30).text == expected


@pytest.mark.hub
def test_squad_dev_makes_the_known_number_of_windows(real_data):
    reader = Reader(hub.pin("sentence-transformers/all-MiniLM-L6-v2"), trained=False)  # bert-base-uncased's vocabulary
    questions = read_questions(str(real_data / "squad/dev-v1.1.json.xz"))
    assert len(reader.cut([(question.text, question.context) for question in questions])) == 10_784
