import pytest
import torch

from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.beam_search import STAGE_ENDS, sample
from qgcore.pivot.decode.generation import generate
from qgcore.pivot.settings import Decoding
from qgcore.runtime.devices import Hardware


@pytest.fixture(scope="module")
def ask(tiny_generator):
    model = load_model(tiny_generator).place(Hardware(torch.device("cpu"), torch.float32), merge=True)

    def questions(texts, **decoding):
        asked = (item for batch in generate(model, texts, Decoding(**decoding)) for item in batch.questions)
        return {(texts[item.paragraph], item.start): (item.question, item.question_score) for item in asked}

    return questions


def share_alike(some, others):
    """Rounding may move a draw across a boundary now and then."""
    return sum(others[key][0] == question for key, (question, _) in some.items()) / len(some)


@pytest.mark.parametrize(("temperature", "shares"), [(1, [0.1, 0.6, 0.3, 0]), (0.5, [1 / 46, 36 / 46, 9 / 46, 0])])
def test_tokens_are_drawn_by_their_tempered_probabilities(temperature, shares):
    log_probabilities = torch.tensor([0.1, 0.6, 0.3, 0]).log().expand(1000, -1)
    drawn = sample(log_probabilities, torch.arange(1000) / 1000, temperature)
    assert (drawn.flatten().bincount(minlength=4) / 1000).tolist() == pytest.approx(shares, abs=0.002)


def test_a_question_depends_on_its_paragraph_and_the_seed_and_not_on_its_batch(ask, texts):
    together = ask(texts[:8], temperature=1)
    alone = {key: actual for text in texts[:4] for key, actual in ask([text], temperature=1).items()}
    assert share_alike(alone, together) >= 0.9
    assert share_alike(together, ask(texts[:8], temperature=1, seed=1)) <= 0.2


def test_a_gpus_dense_search_give_the_same_samples(ask, texts, monkeypatch):
    usual = ask(texts[:4], temperature=1)
    monkeypatch.setitem(STAGE_ENDS, "cpu", STAGE_ENDS["cuda"])
    assert share_alike(usual, ask(texts[:4], temperature=1)) >= 0.9


def test_a_cold_sample_is_the_greedy_question_with_its_score(ask, texts):
    greedy, cold = ask(texts[:8], beams=1), ask(texts[:8], temperature=1e-4)
    assert share_alike(greedy, cold) >= 0.9
    assert all(
        cold[key][1] == pytest.approx(score, abs=1e-3) for key, (q, score) in greedy.items() if cold[key][0] == q
    )
