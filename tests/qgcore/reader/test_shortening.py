import random
from collections import Counter

import pytest

from qgcore.corpus.teacher_spans import WeightedSpan
from qgcore.reader import fitting, shortening
from qgcore.reader.examples import InMemoryDataset
from qgcore.reader.labels import NO_ANSWER, LabelledWindow, own_label
from qgcore.reader.model import Reader
from qgcore.reader.settings import ReaderSettings, ReadingSettings
from qgcore.reader.shortening import share_of_text_read, shorten, shortened_steps
from qgcore.runtime import devices
from qgcore.storage import hub

SENTENCES = ["The river is long.", "A bridge was built.", "The city grew.", "Water is cold.", "It was opened."]
TEXT = " ".join(SENTENCES)


@pytest.fixture
def reader(tiny_bert):
    return Reader(hub.pin(tiny_bert), trained=False)


def span(word, probability):
    return WeightedSpan(TEXT.index(word), TEXT.index(word) + len(word), probability)


def sentences_of(window):
    starts = set(window.offsets[:, 0].tolist())
    return [index for index, sentence in enumerate(SENTENCES) if TEXT.index(sentence) in starts]


def test_the_answers_sentence_stays_with_one_rival_which_usually_shares_the_questions_words(reader):
    (window,) = reader.make_windows([("which river city", TEXT)])
    label = (span("city", 1.0),)
    kept = Counter(
        tuple(sentences_of(shorten(LabelledWindow(window, label), TEXT, random.Random(seed)).window))
        for seed in range(200)
    )
    assert all(len(numbers) == 2 and 2 in numbers for numbers in kept)
    assert 150 < kept[0, 2] < 200


def test_a_teachers_likely_spans_stay_and_share_the_probability_of_those_that_go(reader):
    (window,) = reader.make_windows([("river", TEXT)])
    label = (span("city", 0.6), span("Water", 0.36), span("opened", 0.04))
    short, short_label = shorten(LabelledWindow(window, label), TEXT, random.Random(0))
    assert sentences_of(short) == [0, 2, 3]
    assert short_label == (span("city", pytest.approx(0.625)), span("Water", pytest.approx(0.375)))


def test_a_window_without_the_answer_keeps_its_label_and_one_sentence(reader):
    (window,) = reader.make_windows([("river", TEXT)])
    short, label = shorten(LabelledWindow(window, NO_ANSWER), TEXT, random.Random(0))
    assert (sentences_of(short), label) == ([0], NO_ANSWER)


@pytest.mark.parametrize("length", [64, 384])
def test_every_answer_keeps_its_tokens_and_no_window_gains_one(reader, questions, length):
    reader.configure(ReadingSettings(window=length))
    for window in reader.make_windows([(question.text, question.context) for question in questions]):
        question = questions[window.pair_index]
        short, _ = shorten(LabelledWindow(window, own_label(question)), question.context, random.Random(0))
        (first, last), (new_first, new_last) = (one.label(question.answers[0]) for one in (window, short))
        assert short.tokens[new_first : new_last + 1].tolist() == window.tokens[first : last + 1].tolist()
        assert short.tokens[-1] == window.tokens[-1]


def test_a_stage_ends_on_whole_windows_and_reads_about_as_much_as_foreseen(tiny_bert, questions, monkeypatch):
    assert [shortened_steps(steps) for steps in (100, 200, 5000)] == [0, 72, 4000]
    tokens = []
    backward = fitting._backward

    def count_tokens(reader, batch, *rest):
        tokens.append(sum(len(window.tokens) for window, _ in batch))
        return backward(reader, batch, *rest)

    monkeypatch.setattr(fitting, "_backward", count_tokens)
    monkeypatch.setattr(shortening, "_MIN_WHOLE_STEPS", 1)
    hardware = devices.choose("cpu")
    reader = fitting.load_for_training(hub.pin(tiny_bert), hardware, seed=0)
    parts = [(InMemoryDataset(questions), 2 * len(questions))]
    monkeypatch.setattr(fitting, "_POOL_BATCHES", 1)
    fitting.fit(reader, "gold", parts, ReaderSettings(batch_size=len(questions)), hardware)
    assert tokens[1] == sum(
        len(window.tokens) for window in reader.make_windows([(q.text, q.context) for q in questions])
    )
    assert tokens[0] / tokens[1] == pytest.approx(share_of_text_read(questions), abs=0.1)
    assert tokens[0] < tokens[1]
