from dataclasses import replace
from pathlib import Path

import pytest

from jobs.cli import main
from jobs.commands import demo


@pytest.fixture(autouse=True)
def fewer_paragraphs(monkeypatch):
    def read(url, usual=demo.read_config):
        whole = usual(url)
        return replace(whole, extraction=replace(whole.extraction, sample=6))

    monkeypatch.setattr(demo, "read_config", read)


@pytest.mark.hub
def test_the_demo_shows_pairs_under_their_paragraphs_and_ends_with_the_report(cli, capsys, tmp_path, rows_of):
    arguments = ["demo", "--output", str(tmp_path), "--workers", "1"]
    result = cli(*arguments).result
    counts, outputs = result["counts"], result["outputs"]
    assert result.keys() == {"counts", "examples", "outputs"}
    assert outputs.keys() == {"corpus", "corpus_report"}
    assert (counts["pages"]["article"], counts["paragraphs"]["kept"]) == (10, 6)
    assert counts["pairs"]["kept"] >= 0.4 * sum(counts["pairs"].values())
    stored = {(r["context"], r["question"], r["answers"]["text"][0]) for r in rows_of(outputs["corpus"], "pairs")}
    shown = {(pair["context"], pair["question"], pair["answer"]) for pair in result["examples"]}
    assert (shown <= stored, len({context for context, *_ in shown})) == (True, 3)

    assert main(arguments) == 0  # finds the corpus finished
    text = capsys.readouterr().out
    for context, question, answer in shown:
        assert context in " ".join(text.split())
        assert f"  Q: {question}\n  A: {answer}\n" in text
    assert Path(text.splitlines()[-1].removeprefix("report: ")).samefile(outputs["corpus_report"])
