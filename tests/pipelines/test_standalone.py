"""A generator learns to read titles, and `--standalone` then shows it each paragraph's title and heading."""

import json

import pytest

from qgcore.pairs.generation import pin_models
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writers.pivot import pin_pivot
from qgcore.paragraph import Paragraph
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode import generation
from qgcore.pivot.model.windows import make_windows
from qgcore.pivot.train.examples import build_examples


def test_only_questions_with_a_title_are_trained_with_it(tiny_generator, questions):
    model = load_model(tiny_generator)
    first = questions[0]

    def tokens(title, with_titles):
        examples = build_examples([first._replace(title=title)], model.tokenizer, model.shape, with_titles=with_titles)
        return examples[0].window.tokens

    plain = tokens("River", with_titles=False)
    assert tokens("", with_titles=True) == plain
    assert tokens("River", with_titles=True)[-len(plain) :] == plain != tokens("River", with_titles=True)


def test_a_long_title_leaves_room_for_the_text_and_holds_no_answer(tiny_generator, texts):
    model = load_model(tiny_generator)
    windows = make_windows(model.tokenizer, texts[0], model.shape, title="river " * 5000)
    assert max(len(window.tokens) for window in windows) <= model.shape.window_tokens
    words = [
        sum(len(list(w.words())) for w in some)
        for some in (windows, make_windows(model.tokenizer, texts[0], model.shape))
    ]
    assert words[0] == words[1]


def test_the_titles_reach_only_a_model_that_learned_them(cli, sample, tiny_generator, texts, tmp_path, monkeypatch):
    def train(gold):
        options = ["--start", tiny_generator, "--standalone", "--epochs", 1, "--gold-limit", 4]
        return cli("model", "train", gold, *options, "--output", tmp_path / "named")

    untitled = json.loads((sample / "train.json").read_text())
    untitled["data"] = [article | {"title": ""} for article in untitled["data"]]
    (tmp_path / "untitled.json").write_text(json.dumps(untitled))
    assert "has no titles" in train(tmp_path / "untitled.json").error
    assert train(sample / "train.json").status == 0

    titles = []

    def record(tokenizer, text, shape, encoding=None, title=None):
        titles.append(title)
        return make_windows(tokenizer, text, shape, encoding, title)

    monkeypatch.setattr(generation, "make_windows", record)
    paragraph = Paragraph("Danube", texts[0], "Course", 0, "")
    for model, standalone in ((tmp_path / "named", True), (tmp_path / "named", False), (tiny_generator, True)):
        spec = pin_pivot(GenerateSettings(model=str(model), standalone=standalone, beams=1), {})
        list(spec.load("cpu").write([paragraph, paragraph._replace(section="", answers=((0, 3),))]))
        assert ("standalone" in spec.recipe()) == (titles[-1] is not None)
    assert titles == ["Danube: Course", "Danube", None, None, None, None]


@pytest.mark.hub
@pytest.mark.parametrize(("model", "quality", "gate"), [("shipped", 0.8, 0.2), ("small", 0.85, 0.487)])
def test_questions_that_were_written_to_stand_alone_have_their_own_thresholds(model, quality, gate):
    thresholds = pin_models(GenerateSettings(model=model, standalone=True)).selection.thresholds
    assert thresholds == pytest.approx({"min_quality": quality, "min_standalone": gate}, abs=0.001)


@pytest.mark.hub
def test_the_default_generator_names_the_subject_from_the_title():
    text = "He was born in Glasgow in 1772. He built the Bell Rock Lighthouse, and he retired in 1842."
    maker = PairMaker(pin_models(GenerateSettings(standalone=True, filters=())))
    (candidates,) = maker.candidates([Paragraph("Robert Stevenson", text, "Life", 0, "")])
    questions = [candidate.question for candidate in candidates if candidate.answer in ("Glasgow", "1772", "1842")]
    assert questions
    assert all("Stevenson" in question for question in questions)
