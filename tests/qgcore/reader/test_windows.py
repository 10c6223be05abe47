import random

import pytest
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from tokenizers.processors import RobertaProcessing

from qgcore.datasets.squad import Answer, read_questions
from qgcore.reader.model import Reader
from qgcore.reader.settings import Windowing
from qgcore.reader.windows import make_windows
from qgcore.storage import hub

SMALL = Windowing(length=40, overlap=10, question_tokens=None)


@pytest.fixture(scope="module")
def tokenizer(tiny_bert):
    return Reader(hub.pin(tiny_bert), trained=False).tokenizer


def test_windows_cover_any_context_and_fit_the_length(tokenizer, texts):
    rng = random.Random(0)
    words = " ".join(texts).split()
    pairs = [tuple(" ".join(rng.choices(words, k=rng.randint(1, limit))) for limit in (30, 150)) for _ in range(300)]
    windows = make_windows(tokenizer, pairs, SMALL)
    assert max(len(window.tokens) for window in windows) == SMALL.length
    for index, (_, context) in enumerate(pairs):
        covering = [window for window in windows if window.pair_index == index]
        covered = {tuple(offset) for window in covering for offset in window.offsets.tolist()}
        assert covered == set(tokenizer.encode(context, add_special_tokens=False).offsets)
        assert [window.is_last for window in covering] == [False] * (len(covering) - 1) + [True]


def test_only_windows_that_hold_the_whole_answer_point_at_it(tokenizer, questions):
    for question in questions:
        answer = question.answers[0]
        labelled = 0
        for window in make_windows(tokenizer, [(question.text, question.context)], SMALL):
            first, last = (token - window.context_start for token in window.label(answer))
            if first >= 0:
                assert (window.offsets[first, 0], window.offsets[last, 1]) == (answer.start, answer.end)
                labelled += 1
            assert window.label(None) == (0, 0)
        assert labelled


def test_spaces_around_an_answer_and_special_tokens_in_the_text_do_no_harm(tokenizer):
    (window,) = make_windows(tokenizer, [("the", " the [SEP] in ")], SMALL)
    assert window.tokens.tolist().count(tokenizer.token_to_id("[SEP]")) == 2
    assert window.label(Answer(" the ", 0)) == (3, 3)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_window_is_the_tokenizers_own_encoding_of_the_pair(tokenizer, questions, kind):
    pairs = [(question.text, question.context) for question in questions[:12]] + [("", " Tōkyō  is\nbig ")]
    if kind == "roberta":
        tokenizer = ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(map(" ".join, pairs), 600, special_tokens=["<s>", "</s>"], show_progress=False)
        tokenizer = Tokenizer.from_str(tokenizer.to_str())
        tokenizer.post_processor = RobertaProcessing(("</s>", 1), ("<s>", 0), add_prefix_space=False)
    for window, pair in zip(make_windows(tokenizer, pairs, Windowing(length=2000)), pairs, strict=True):
        whole = tokenizer.encode(*pair)
        assert (window.tokens.tolist(), window.types.tolist()) == (whole.ids, whole.type_ids)
        assert window.context_start == whole.sequence_ids.index(1)
        assert list(map(tuple, window.offsets)) == whole.offsets[window.context_start : -1]


@pytest.mark.hub
def test_squad_dev_makes_the_known_number_of_windows(real_data):
    reader = Reader(hub.pin("sentence-transformers/all-MiniLM-L6-v2"), trained=False)  # bert-base-uncased's vocabulary
    questions = read_questions(str(real_data / "squad/dev-v1.1.json.xz"))
    assert len(reader.make_windows([(question.text, question.context) for question in questions])) == 10_784


@pytest.mark.parametrize(
    ("question_words", "context_words", "kept"), [(30, 7, 30), (50, 7, 30), (19, 100, 19), (50, 100, 19)]
)
def test_a_long_question_keeps_as_much_of_its_end_as_fits(tokenizer, question_words, context_words, kept):
    question = "the " * (question_words - 1) + "who"
    for window in make_windows(tokenizer, [(question, "in " * context_words)], SMALL):
        assert window.context_start - 2 == kept
        assert window.tokens[kept] == tokenizer.token_to_id("who")
        assert window.has_whole_question == (kept == question_words)
