"""Stored teacher labels in a grid, and the example that measures them."""

import json
import re
from pathlib import Path

from jobs.transfer import running
from jobs.transfer.report import curves

EXAMPLE = Path(__file__).parents[3] / "examples/minilm-teacher.toml"


def record_stages(monkeypatch):
    """Collect what each cell trains on: for each part, whether it is pairs, is labelled, and its questions."""
    stages = {}
    fit = running.fit

    def recording_fit(reader, name, parts, settings, *rest):
        stages[name.partition(", rate")[0]] = {
            "start": Path(reader.source.name).name,
            "rate": settings.learning_rate,
            "parts": [(part.generated, bool(part.teacher), count) for part, count in parts],
            "ids": {question.id for question in parts[0][0]},
        }
        return fit(reader, name, parts, settings, *rest)

    monkeypatch.setattr(running, "fit", recording_fit)
    return stages


def test_a_grid_trains_on_the_same_questions_with_and_without_labels(transfer, cli, tiny_reader, tmp_path, monkeypatch):
    assert "has none; run `rescore --teacher`" in transfer("pairs = 4\nlabels = 'teacher'").error
    cli("rescore", tmp_path / "train.json", "--teacher", tiny_reader, "--output", tmp_path / "labelled", "--workers", 1)
    stages = record_stages(monkeypatch)
    grid = "pairs = 4\ngold = 4\nschedules = 'mixed'\nlabels = ['teacher', 'answers']"
    scores = transfer(grid, corpus="labelled", reader="labelled_gold = 'labelled'\nepochs = 1").result["scores"]
    assert {name.removesuffix(", seed 0"): stage["parts"] for name, stage in stages.items()} == {
        "4 gold": [(False, False, 4)],
        "4 teacher-labelled own pairs mixed with 4 gold": [(True, True, 4), (False, True, 4)],
        "4 gold for 2 steps": [(False, False, 8)],
        "4 teacher-labelled gold for 2 steps": [(False, True, 8)],
        "4 own pairs mixed with 4 gold": [(True, False, 4), (False, False, 4)],
    }
    gold, labelled, _, labelled_gold, unlabelled = (stage["ids"] for stage in stages.values())
    assert (labelled, labelled_gold) == (unlabelled, gold)
    gains = scores["dev.json"]["4 teacher-labelled own pairs mixed with 4 gold"]["gain_over"]
    assert list(gains) == ["gold_alone", "equal_steps", "teacher_on_gold"]
    assert "F1 over teacher on gold" in (tmp_path / "out/report.html").read_text()

    leaking = transfer("pairs = 4\ngold = 0", corpus="labelled", gold="dev.json", test="train.json")
    assert "the training text of" in leaking.error


def test_labels_of_a_sample_serve_a_control_that_need_repeat_none(transfer, cli, tiny_reader, tmp_path, monkeypatch):
    squad = json.loads((tmp_path / "train.json").read_text())
    paragraphs = [paragraph for article in squad["data"] for paragraph in article["paragraphs"]]
    (tmp_path / "part.json").write_text(json.dumps({"data": [{"title": "", "paragraphs": paragraphs[:2]}]}))
    labelled = {question["id"] for paragraph in paragraphs[:2] for question in paragraph["qas"]}
    cli("rescore", tmp_path / "part.json", "--teacher", tiny_reader, "--output", tmp_path / "part", "--workers", 1)
    reader = "labelled_gold = 'part'\nepochs = 1"
    too_many = transfer(f"pairs = {len(labelled) + 1}\nschedules = 'gold-first'", reader=reader)
    assert (too_many.status, "label at least" in too_many.error) == (2, True)
    assert "label all of them" in transfer("pairs = 1\ngold = 2\nschedules = 'gold-first'", reader=reader).error

    stages = record_stages(monkeypatch)
    assert transfer("pairs = 1\nschedules = 'gold-first'", reader=reader).status == 0
    assert [stage["ids"] for name, stage in stages.items() if "labelled gold" in name] == [labelled]


def test_the_example_shares_its_gold_stage_and_has_both_controls(
    cli, sample, tiny_bert, tiny_reader, tiny_generator, tmp_path, monkeypatch
):
    """It runs as it is, but for its files and models, and with four pairs for each 25,000."""
    text = re.sub(r"(\d+)_000", lambda match: str(int(match[1]) * 4 // 25), EXAMPLE.read_text())
    text = re.sub(r"(?m)^further_tests.*", "", text)
    for old, new in {
        "sentence-transformers/all-MiniLM-L6-v2": tiny_bert,
        "train-v1.1.json": sample / "train.json",
        "dev-v1.1.json": sample / "dev.json",
    }.items():
        text = text.replace(old, str(new))
    (tmp_path / "example.toml").write_text(text)
    inputs = (sample / "dump.xml", sample / "train.json", "--exclude", sample / "dev.json")
    recipe = ("--for", "training", "--model", tiny_generator, "--teacher", tiny_reader, "--filters", "none")
    assert cli("generate", *inputs, *recipe, "--output", tmp_path / "corpus", "--workers", 1).status == 0
    labelled = tmp_path / "train-labelled"
    cli("rescore", sample / "train.json", "--teacher", tiny_reader, "--output", labelled, "--workers", 1)
    stages = record_stages(monkeypatch)
    result = cli("transfer", tmp_path / "example.toml").result

    shared, *later = stages.values()
    assert [stage["parts"][0] for stage in later] == [
        *[(True, True, pairs) for pairs in (4, 8, 8, 8, 16, 32)],
        (False, False, 48),
        (False, True, 48),
    ]
    assert len({stage["start"] for stage in later}) == 1
    assert {stage["rate"] for stage in later} == {shared["rate"] / 2}
    samples = [stage["ids"] for stage in later]
    assert samples[0] < samples[1] < samples[4] < samples[5]
    assert samples[1] != samples[2] != samples[3]  # the seeds
    (rows,) = json.loads(Path(result["outputs"]["results"]).read_text())["tables"].values()
    (largest,) = (row for row in rows if row["pairs"] == 32)
    assert list(largest["gain_over"]) == ["gold_alone", "equal_steps", "teacher_on_gold"]
    assert {row["steps"] for row in rows if row["equal_steps"]} == {largest["steps"]}
    assert sorted(map(sorted, curves(rows).values())) == [[0, 4, 8, 16, 32], [0, 32], [0, 32]]
