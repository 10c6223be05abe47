import json

import pytest

from qgcore.errors import InputError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.generation import fingerprints, pin_models
from qgcore.pairs.server.prompts import read_prompt
from qgcore.pairs.server.settings import MAX_EXAMPLES
from qgcore.pairs.settings import GenerateSettings
from qgcore.paragraph import Paragraph

MILL = Paragraph("Mill", "It is old. Ann built {title}.", "", 0, "")
ANN = Candidate(MILL, 11, 14, "")


@pytest.fixture
def save(tmp_path):
    def write(text, name="prompt.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return write


def test_instructions_follow_the_passage_and_the_task(save):
    prompt = read_prompt(save("\ufeffAsk as a child \r\nwould.\r\n"), None)
    for request in (prompt.for_question(ANN), prompt.for_pairs(MILL, 3)):
        (message,) = request.messages
        assert message["content"].startswith(f"Passage:\n{MILL.text}\n")
        assert ". Ask as a child\nwould.\n\nReply in JSON" in message["content"]


def test_a_whole_prompt_is_filled_in_once_and_keeps_its_json(save):
    prompt = read_prompt(save('{title}: {passage} | {sentence} | {answer} | {"a": 1}'), None)
    expected = f'Mill: {MILL.text} | Ann built {{title}}. | Ann | {{"a": 1}}\n\nReply in JSON'
    assert prompt.for_question(ANN).messages[0]["content"].startswith(expected)


@pytest.mark.parametrize(
    ("text", "fault"),
    [(" \n", "is empty"), ("Read {context}", r"unknown placeholder \{context\}"), ("{answer} {count}", "one question")],
)
def test_a_prompt_that_cannot_work_is_refused(save, text, fault):
    with pytest.raises(InputError, match=fault):
        read_prompt(save(text), None)


def test_examples_are_earlier_turns_of_the_conversation(sample, questions):
    prompt = read_prompt(None, str(sample / "train.json"))
    *turns, _ = prompt.for_question(ANN).messages
    gold = {question.text: question for question in questions}
    assert len(turns) == 2 * MAX_EXAMPLES
    for asked, replied in zip(turns[::2], turns[1::2], strict=True):
        question = gold[json.loads(replied["content"])["question"]]
        assert question.context in asked["content"]
        assert f"Answer: {question.answers[0].text}\n" in asked["content"]
    replies = [json.loads(turn["content"]) for turn in prompt.for_pairs(MILL, 3).messages[1::2]]
    assert sum(len(reply["pairs"]) for reply in replies) == MAX_EXAMPLES


def test_the_fingerprint_follows_the_prompt_the_examples_and_the_options(save, sample):
    def fingerprint(**settings):
        settings = {"writer_url": "http://127.0.0.1/v1", "model": "large", "given_answers": True} | settings
        return fingerprints(pin_models(GenerateSettings(**settings, filters=())).recipe())["writer"]

    others = [
        fingerprint(prompt=save("Be brief.")),
        fingerprint(prompt=save("Be long.")),
        fingerprint(examples=str(sample / "train.json")),
        fingerprint(writer_option=['tool={"name": "a"}']),
        fingerprint(writer_option=['tool={"name": "b"}']),
    ]
    assert len({fingerprint(), *others}) == 6
    assert fingerprint(prompt=save("Be brief.\r\n", "moved.txt")) == others[0]
    assert fingerprint(writer_url="http://127.0.0.1:9/v1", writer_concurrency=2, token_budget=9) == fingerprint()
