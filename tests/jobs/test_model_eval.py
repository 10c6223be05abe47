import json

import pytest

from qgcore.datasets.splits import half
from qgcore.metrics import overlap


@pytest.fixture
def evaluate(cli, sample, tiny_reader, monkeypatch):
    monkeypatch.setattr(overlap, "meteor", lambda *_: None)  # Java takes seconds to start

    def run(*args, gold=sample / "train.json"):
        return cli("model", "eval", gold, "--reader", tiny_reader, "--beams", 1, "--limit", 8, *args)

    return run


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_with_gold_pivots_each_question_is_about_its_gold_answer(evaluate, tiny_generator, questions, tmp_path):
    result = evaluate("--model", tiny_generator, "--predictions", tmp_path / "asked.jsonl").result
    gold = {question.id: question.answers[0] for question in questions}
    rows = read_lines(tmp_path / "asked.jsonl")
    assert [(row["answer"], row["answer_start"]) for row in rows] == [gold[row["id"]] for row in rows]
    assert len(rows) == result["questions"] == result["gold"]["questions"] == 8
    assert result["answer_types"] == result["gold"]["answer_types"]
    own = [overlap.tokenized(row["question"]) for row in rows]
    references = {question.id: [overlap.tokenized(question.text)] for question in questions}
    rouge = sum(overlap.rouge_l(line, references[row["id"]]) for line, row in zip(own, rows, strict=True)) / 8
    assert result["one_reference"]["rouge_l"] == pytest.approx(100 * rouge)


@pytest.mark.parametrize("model", ["tiny_generator", "paper_generator"])
def test_told_a_sentence_the_model_picks_an_answer_within_it(evaluate, request, model, questions, tmp_path):
    from qgcore.pivot.evaluation.evaluator import sentence_of

    options = "--model", request.getfixturevalue(model), "--predictions", tmp_path / "asked.jsonl"
    result = evaluate("--pivot", "sentence", *options).result
    sentences = {question.id: sentence_of(question) for question in questions}
    rows = read_lines(tmp_path / "asked.jsonl")
    assert rows
    assert all(sentences[row["id"]].start <= row["answer_start"] < sentences[row["id"]].end for row in rows)
    assert (
        result["pivot"].keys() >= result["gold"]["random_pivot"].keys() == {"precision", "recall", "f1", "all_answers"}
    )


def test_free_pivots_give_the_asked_number_a_paragraph(evaluate, tiny_generator, tmp_path):
    evaluate("--pivot", "free", "--per-paragraph", 3, "--model", tiny_generator, "--predictions", tmp_path / "a.jsonl")
    contexts = [row["context"] for row in read_lines(tmp_path / "a.jsonl")]
    assert {contexts.count(context) for context in contexts} == {3}


def test_several_models_combine_into_mean_and_deviation(evaluate, tiny_generator, paper_generator):
    result = evaluate("--model", tiny_generator, "--model", paper_generator).result
    first, second = (scores["one_reference"]["rouge_l"] for scores in result["models"].values())
    assert result["mean"]["one_reference"]["rouge_l"] == pytest.approx((first + second) / 2)
    assert result["deviation"]["one_reference"]["rouge_l"] == pytest.approx(abs(first - second) / 2**0.5)


def test_a_file_of_ids_gives_the_split(evaluate, tiny_generator, questions, tmp_path):
    (tmp_path / "ids.txt").write_text(f"{questions[0].id}\r\n\r\n{questions[9].id},")
    assert evaluate("--model", tiny_generator, "--ids", tmp_path / "ids.txt").result["gold"]["questions"] == 2
    chosen = half(questions, "choose")
    (tmp_path / "ids.txt").write_text(" ".join(question.id for question in chosen))
    listed = "--model", tiny_generator, "--ids", tmp_path / "ids.txt"
    assert "no answerable question" in evaluate(*listed, "--half", "report").error
    (tmp_path / "ids.txt").write_text("nonesuch")
    assert "such as 'nonesuch'" in evaluate("--model", tiny_generator, "--ids", tmp_path / "ids.txt").error


@pytest.mark.parametrize(("variant", "has"), [("no-pivot", "du_protocol"), ("tagger", "pivot")])
def test_a_half_model_is_judged_on_its_half_and_builds_no_corpus(
    cli, evaluate, sample, tiny_t5, tmp_path, variant, has
):
    options = "--backbone", tiny_t5, "--variant", variant, "--context", "sentence", "--epochs", 1
    cli("model", "train", sample / "train.json", *options, "--output", tmp_path / "model")
    result = evaluate("--model", tmp_path / "model", "--pivot", "sentence").result
    assert result.keys() & {"du_protocol", "pivot"} == {has}
    assert "takes no answer" in evaluate("--model", tmp_path / "model").error
    run = cli("generate", sample / "dump.xml", "--model", tmp_path / "model", "--output", tmp_path / "corpus")
    assert (run.status, f"is the {variant} variant" in run.error) == (2, True)


def test_the_heat_map_shades_words_and_keeps_markup_as_text(evaluate, tiny_generator, write_jsonl, tmp_path):
    context = "The <script>alert(1)</script> mill closed in 1902."
    answers = {"text": ["1902"], "answer_start": [context.index("1902")]}
    gold = write_jsonl([{"id": "1", "context": context, "question": "When?", "answers": answers}])
    evaluate("--model", tiny_generator, "--heat-map", tmp_path / "map.html", gold=gold)
    page = (tmp_path / "map.html").read_text()
    assert ("<script" in page, "&lt;" in page, page.count('class="gold"'), page.count("<span")) == (False, True, 1, 9)
