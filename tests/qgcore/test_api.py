import copy
import pickle
from pathlib import Path

import pytest

from qgcore import Generator, InputError


@pytest.fixture
def generator(tiny_generator):
    return Generator(model=tiny_generator, filters="none", beams=2, device="cpu")


def test_strings_give_the_rows_that_the_job_gives(generator, generate, texts, tmp_path, rows_of):
    generate("out", "--filters", "none", "--workers", 1)
    given = [{"text": text, "title": f"T{index // 2}"} for index, text in enumerate(texts[:4])]
    assert generator.pairs(given) == [row for row in rows_of(tmp_path / "out", "pairs") if row["context"] in texts[:4]]
    assert {row["document_id"] for row in generator.pairs([texts[0], " ", texts[1]])} == {"0", "2"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("One text.", "give a list"),
        (Path("notes.md"), "give a file to `pivotqa.generate`"),
        (["docs/notes.md"], "is a path"),
        ([Path("notes")], "is a path"),
        ([{"text": "It opened in 1887.", "answers": ["1902"]}], "'1902' is not in text"),
        ([None], "paragraph 0: no text"),
        (["a", "b " * 20_000], "paragraph 1: has over"),
    ],
)
def test_bad_paragraphs_are_refused(generator, given, cause):
    with pytest.raises(InputError, match=cause):
        generator.pairs(given)


def test_given_answers_are_the_ones_asked_about(generator, texts):
    given = [texts[0], {"id": "mine", "text": texts[1], "answers": [texts[1][:40].rpartition(" ")[0]]}, texts[2]]
    rows = generator.pairs(given, include_rejected=True)
    assert [row["answers"]["text"] for row in rows if row["document_id"] == "mine"] == [given[1]["answers"]]
    assert list(dict.fromkeys(row["document_id"] for row in rows)) == ["0", "mine", "2"]


def test_rejected_pairs_come_with_their_reasons_if_asked_for(tiny_generator, texts):
    strict = Generator(model=tiny_generator, filters="unsure", min_question_score=0, device="cpu")
    assert strict.pairs(texts[:1]) == []
    assert "unsure" in {row["reason"] for row in strict.pairs(texts[:1], include_rejected=True)}


def test_sampling_is_seeded(tiny_generator, texts):
    def questions(seed):
        sampler = Generator(model=tiny_generator, filters="none", temperature=2, seed=seed, device="cpu")
        return [row["question"] for row in sampler.pairs(texts[:2], include_rejected=True)]

    assert questions(1) == questions(1) != questions(2)


def test_a_setting_past_its_limit_is_refused():
    with pytest.raises(InputError, match=r"min_quality is 80.0; give a number between 0 and 1"):
        Generator(min_quality=80)


def test_a_generator_travels_without_its_models(generator, texts):
    expected = generator.pairs(texts[:1])
    assert len(pickle.dumps(generator)) < 10_000
    assert copy.deepcopy(generator).pairs(texts[:1]) == expected
