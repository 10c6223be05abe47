import json

import pytest

from qgcore.datasets.squad import read_questions
from qgcore.pairs.filters.quality import Verifier


@pytest.fixture
def rescore(cli, sample, tiny_reader, tmp_path, monkeypatch):
    """Its verifier answers every question but those with "n't", and counts those that it checks."""

    def margins(_, pairs):
        run.checked += len(pairs)
        return [-1.0 if "n't" in question else 1.0 for question, _ in pairs]

    def run(output, *options, source=sample / "train.json"):
        filters = "--filters", "quality", "--reader", tiny_reader, "--min-quality", 0
        run.checked = 0
        return cli("rescore", source, "--output", tmp_path / output, *filters, "--workers", 1, *options)

    monkeypatch.setattr(Verifier, "margins", margins)
    return run


def unanswered(rows):
    return sorted(row["question"] for row in rows if row["answers"] == {"text": [], "answer_start": []})


def test_unanswerable_rows_are_counted_verified_and_exported(rescore, cli, rows_of, tmp_path):
    corpus, done = tmp_path / "out", rescore("out", "--unanswerable", 0.2)
    kept, rejected = (unanswered(rows_of(corpus, table)) for table in ("pairs", "rejected"))
    assert done.result["unanswerable"] == {"kept": len(kept), "answerable": len(rejected)}
    assert len(kept) / done.result["pairs"]["kept"] == pytest.approx(0.2, abs=0.02)
    assert cli("verify", corpus).status == 0
    assert "(no answer)" in (corpus / "report.html").read_text()
    assert f"{len(kept)} of the rows have no answer" in (corpus / "DATACARD.md").read_text()

    for name, options in (("all.json", ()), ("judged.json", ("--min-quality", 0))):
        cli("export", corpus, "--format", "squad", "--output", tmp_path / name, *options)
        assert sorted(q.text for q in read_questions(str(tmp_path / name)) if not q.answers) == kept
    squad = json.loads((tmp_path / "all.json").read_text())
    qas = [qa for article in squad["data"] for paragraph in article["paragraphs"] for qa in paragraph["qas"]]
    assert squad["version"] == "v2.0"
    assert all(qa["is_impossible"] == (not qa["answers"]) for qa in qas)
    for layout in ("csv", "beir", "sentence-transformers"):
        no_model = [] if layout == "csv" else ["--reader", "none"]
        exported = cli("export", corpus, "--format", layout, "--output", tmp_path / layout, *no_model)
        assert exported.result["left_out"]["unanswerable"] == len(kept)


def test_they_are_reused_made_again_or_left_out_as_the_share_asks(rescore, rows_of, tmp_path):
    rescore("first", "--unanswerable", 0.2)
    first = unanswered(rows_of(tmp_path / "first", "pairs"))
    rescore("same", source=tmp_path / "first")
    assert (unanswered(rows_of(tmp_path / "same", "pairs")), rescore.checked) == (first, 0)
    rescore("fewer", "--unanswerable", 0.1, source=tmp_path / "first")
    assert 0 < len(unanswered(rows_of(tmp_path / "fewer", "pairs"))) < len(first)
    done = rescore("none", "--unanswerable", 0, source=tmp_path / "first")
    assert "unanswerable questions are left out" in done.log
    assert not unanswered(rows_of(tmp_path / "none", "pairs") + rows_of(tmp_path / "none", "rejected"))


def test_a_share_that_is_not_reached_is_warned_of(rescore, monkeypatch):
    monkeypatch.setattr(Verifier, "margins", lambda _, pairs: [1.0] * len(pairs))
    assert "0% of the kept rows are unanswerable, and not 30%" in rescore("out", "--unanswerable", 0.3).log


def test_generate_checks_them_with_its_verifier(generate, tiny_reader, cli, rows_of, tmp_path):
    filters = "--filters", "quality", "--reader", tiny_reader, "--min-quality", 0
    assert generate("out", *filters, "--unanswerable", 0.5, "--workers", 1).status == 0
    for table, answered in (("pairs", False), ("rejected", True)):
        rows = [row for row in rows_of(tmp_path / "out", table) if not row["answers"]["text"]]
        assert all((row["scores"]["reader_margin"] > 0) == answered for row in rows)
    assert unanswered(rows_of(tmp_path / "out", "pairs") + rows_of(tmp_path / "out", "rejected"))
    assert cli("verify", tmp_path / "out").status == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--unanswerable", 30), "between 0 and 0.5"), (("--unanswerable", 0.2, "--filters", "none"), "quality filter")],
)
def test_a_share_that_cannot_be_had_is_refused(generate, options, cause):
    done = generate("out", *options)
    assert (done.status, cause in done.error) == (2, True)
