import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from labels import fit_quality
from labels.rows import read
from qgcore import Generator
from qgcore.metrics.copying import overlap, splices
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import quality
from qgcore.pairs.filters.quality import Verifier
from qgcore.pairs.generation import pin_models, pin_rescoring
from qgcore.pairs.settings import GenerateSettings
from qgcore.paragraph import Paragraph
from qgcore.reader.prediction import Prediction
from qgcore.verifier.model import Judgement

TEXT = "The canal was closed in 1967, which trapped the Yellow Fleet. Ann Lee wrote a comprehensive guide to its ships."
FIRST, SECOND = TEXT[:61], TEXT[62:]


def pair(question, answer):
    start = TEXT.index(answer)
    return Candidate(Paragraph("", TEXT, "", 0, ""), start, start + len(answer), question, scores={"question": -0.4})


@pytest.fixture(scope="module")
def verifier():
    generation = pin_models(GenerateSettings())
    return Verifier(generation.scorers["verifier"], "cpu", generation.recipe())


@pytest.mark.hub
def test_a_pair_that_misstates_or_is_wrongly_answered_scores_low(verifier):
    asked = (
        ("When was the canal closed?", "1967"),
        ("When was the canal built?", "1967"),
        ("What was closed?", "Ann Lee"),
    )
    good, misstated, wrong = (scored.scores["quality"] for scored in verifier.score([pair(*one) for one in asked]))
    assert good > 0.8 > 0.5 > max(misstated, wrong)


@pytest.mark.hub
def test_of_others_pairs_a_reworded_one_passes_and_an_unrelated_one_does_not():
    generation = pin_rescoring(GenerateSettings(), {})
    verifier = Verifier(generation.scorers["verifier"], "cpu", generation.recipe())
    asked = [pair("In what year did the waterway shut?", "1967"), pair("When did Napoleon invade Russia?", "1967")]
    assert [judged.reason for scored in verifier.score(asked) for judged in generation.selection.judge([scored])] == [
        None,
        "quality",
    ]


@pytest.mark.hub
def test_a_badly_cut_answer_is_mended_unless_that_repeats_another_pair(verifier):
    first, second = pair("Who wrote a guide?", "Lee wrote"), pair("Who wrote a guide?", "Ann Lee wrote a")
    assert [(scored.answer, scored.scores["mended"]) for scored in verifier.score([first, second])] == [
        ("Ann Lee", 1),
        ("Ann Lee wrote a", 0),
    ]


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [("The canal", FIRST), ("Fleet.", FIRST), ("Ann Lee", SECOND), ("ships.", SECOND), ("Fleet. Ann", TEXT)],
)
def test_an_answers_sentence_is_every_one_that_it_touches(answer, sentence):
    assert TEXT[slice(*pair("What?", answer).sentence_span)].rstrip() == sentence


@pytest.fixture
def sure_of(monkeypatch):
    """Stand in for the verifier's model. It prefers the given text to each pair's own answer."""

    def install(answer):
        def judge(pairs):
            spans = [Prediction(answer, evidence.text.index(answer), 9, 0.9, 0, 1) for _, evidence in pairs]
            return [Judgement(span, log_odds=-3, log_odds_if_repaired=3) for span in spans]

        model = SimpleNamespace(judge=judge, reader=SimpleNamespace(tokenizer=None))
        monkeypatch.setattr("qgcore.verifier.model.VerifierModel", lambda *_: model)
        monkeypatch.setattr("qgcore.pairs.filters.quality.is_calibrated", lambda _: True)

    return install


def test_another_reader_reads_the_whole_paragraph_and_repairs_nothing(monkeypatch):
    def predict(_, asked, spans):
        assert (asked, TEXT[slice(*spans[0])]) == ([("Who wrote a guide?", TEXT)], "Lee wrote")
        return [Prediction("Ann Lee", TEXT.index("Ann Lee"), 9, 0.9, no_answer_logit=0, given_logit=1)]

    monkeypatch.setattr("qgcore.reader.prediction.load_reader", lambda *_: SimpleNamespace(tokenizer=None))
    monkeypatch.setattr("qgcore.reader.prediction.predict", predict)
    recipe = {"model": "shipped", "verifier": {"revision": "another"}}
    (scored,) = Verifier(None, "cpu", recipe).score([pair("Who wrote a guide?", "Lee wrote")])
    assert (scored.answer, scored.scores["round_trip"]) == ("Lee wrote", 0.5)


@pytest.mark.parametrize(("preferred", "answer"), [("Ann Lee", "Ann Lee"), ("Fleet. Ann Lee", "Lee wrote")])
def test_a_repair_stays_within_the_answers_own_sentence(sure_of, preferred, answer):
    sure_of(preferred)
    candidate = pair("Who wrote about the canal?", "Lee wrote")
    (scored,) = Verifier(None, "cpu", {"model": "shipped"}).score([candidate])
    assert scored.answer == answer
    assert candidate == pair("Who wrote about the canal?", "Lee wrote")


@pytest.mark.parametrize(
    ("recipe", "given", "answer"),
    [
        ({"writer": "server", "pivots": {}}, (), "Ann Lee"),
        ({"writer": "given"}, (), "Lee wrote"),
        ({"writer": "server", "answers": "given"}, (), "Lee wrote"),
        ({"model": "shipped", "answers": "given"}, (), "Lee wrote"),
        ({"model": "shipped"}, ((66, 75),), "Lee wrote"),
    ],
)
def test_only_a_span_that_pivotqa_chose_is_repaired(sure_of, recipe, given, answer):
    sure_of("Ann Lee")
    candidate = pair("Who wrote a guide?", "Lee wrote")
    candidate.paragraph = candidate.paragraph._replace(answers=given)
    (scored,) = Verifier(None, "cpu", recipe).score([candidate])
    assert scored.answer == answer
    assert scored.scores["reader_margin"] == (9 if answer == "Ann Lee" else 1)
    assert (scored.scores["quality"] > 0.5) == (answer == "Ann Lee")


@pytest.mark.hub
def test_min_quality_is_the_one_limit_unless_another_is_given():
    def limits(**given):
        generation = Generator(**given).generation
        return list(generation.scorers), {k: v for k, v in generation.selection.thresholds.items() if v is not None}

    assert limits() == (["verifier"], {"min_quality": 0.9})
    assert limits(min_round_trip=1) == (["verifier"], {"min_quality": 0.9, "min_round_trip": 1})
    assert limits(filters="round_trip,unsure") == (["reader"], {"min_round_trip": 0.8, "min_question_score": -0.6})
    assert limits(filters="round_trip,quality") == (["verifier"], {"min_round_trip": 0.8, "min_quality": 0.9})
    assert pin_rescoring(GenerateSettings(), {}).selection.thresholds["min_quality"] == 0.35


def test_the_shipped_weights_are_those_that_the_labels_give():
    shipped = json.loads(quality.CALIBRATION_FILE.read_text())
    for name, fitted in fit_quality.fit_all().items():
        assert shipped[name]["weights"] == pytest.approx(fitted.weights, abs=0.01)
        assert shipped[name]["bias"] == pytest.approx(fitted.bias, abs=0.01)


def test_no_paragraph_that_fitted_them_reports_on_them():
    fit, test = ({row["paragraph_id"] for row in read(f"pairs-{part}")} for part in ("fit", "test"))
    trained = {row["paragraph_id"] for row in read("verifier-train")}
    reported = {row["paragraph_id"] for row in read("pairs-test") if "verifier" in row}
    assert reported
    assert not fit & test
    assert not trained & reported


def test_the_reports_yield_is_what_export_gives_with_any_reader(generate, cli, tiny_reader, tmp_path, rows_of):
    assert generate("out", "--reader", tiny_reader, "--filters", "quality", "--workers", 1).status == 0
    rows = rows_of(tmp_path / "out", "pairs") + rows_of(tmp_path / "out", "rejected")
    scores = sorted(row["scores"]["quality"] for row in rows if row["scores"]["quality"] is not None)
    middle, output = scores[len(scores) // 2], tmp_path / "pairs.jsonl"
    cli("export", tmp_path / "out", "--format", "jsonl", "--min-quality", middle, "--output", output)
    assert len(Path(output).read_text().splitlines()) == sum(score >= middle for score in scores) < len(scores)
    report = (tmp_path / "out/report.html").read_text()
    assert re.search(rf"<td>0</td><td>{100 * sum(scores) / len(scores):.0f}%</td><td>{len(scores)}</td>", report)
    assert "take it as rough" in report


def test_copying_is_measured_over_content_words():
    assert (overlap("When was the canal closed?", TEXT), overlap("When did the canal shut?", TEXT)) == (1, 0.5)
    assert (splices("Who wrote a comprehensive guide?", TEXT), splices("When was the Fleet closed?", TEXT)) == (0, 2)
