import math
import random

import pytest
import torch

from qgcore.datasets.squad import Question
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.evaluation.generator_outputs import TextSpan, with_induced_pivots
from qgcore.pivot.model.backbones import Backbone, load_t5
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.pivot_model import INSIDE, PivotModel
from qgcore.pivot.model.predictor import hard_pivot
from qgcore.pivot.model.windows import EOS, PAD
from qgcore.pivot.settings import Decoding, ModelShape, TrainSettings
from qgcore.pivot.train import fitting
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.losses import PIVOT_SHARE, auxiliary_loss, compute_losses, total_loss
from qgcore.storage import hub


@pytest.fixture
def build(tiny_t5, questions):
    """A model of a variant with a pivot that is neither empty nor full, and examples for it."""

    def make(variant):
        torch.manual_seed(0)
        model = PivotModel(load_t5(hub.pin(tiny_t5)), ModelShape(variant))
        for weight in (model.role_table, model.predictor.token.weight):
            torch.nn.init.normal_(weight)
        return model, build_examples(questions[:8], model.tokenizer, model.shape)

    return make


def test_the_pivot_is_hard_and_has_the_sigmoids_gradient():
    g = torch.tensor([[0.9, 0.2, 0.6, 0.7]])
    logits = g.logit().requires_grad_()
    z = hard_pivot(logits, torch.tensor([[True, True, True, False]]))
    assert z.tolist() == [[1, 0, 1, 0]]
    (z * torch.tensor([1.0, 2.0, 3.0, 4.0])).sum().backward()
    assert logits.grad[0].tolist() == pytest.approx([1 * 0.9 * 0.1, 2 * 0.2 * 0.8, 3 * 0.6 * 0.4, 0])


def test_the_likelihood_alone_trains_the_predictor_of_a_latent_pivot(build):
    model, examples = build("latent")
    actual = compute_losses(model, examples)
    assert 0 < actual[PIVOT_SHARE] < 1
    assert torch.autograd.grad(actual["question"], model.predictor.token.weight)[0].abs().sum() > 0


def test_auxiliary_loss_is_cross_entropy_against_the_pivot():
    b, z = torch.tensor([[0.8, 0.3, 0.5]]), torch.tensor([[1.0, 0.0, 1.0]])
    loss = auxiliary_loss(b.logit(), z, torch.tensor([[True, True, False]]))
    assert loss.item() == pytest.approx(-(math.log(0.8) + math.log(0.7)) / 2)


def test_the_auxiliary_weight_rises_to_a_half_after_a_start_on_likelihood_alone():
    actual = {name: torch.tensor(value) for name, value in {"question": 2.0, "auxiliary": 0.4, "token": 0.1}.items()}
    totals = [total_loss(actual, TrainSettings(), progress).item() for progress in (0, 0.2, 0.4, 0.6, 1)]
    assert totals == pytest.approx([2.1, 2.1, 2.1 + 0.25 * 0.4, 2.1 + 0.5 * 0.4, 2.1 + 0.5 * 0.4])


@pytest.mark.parametrize(
    ("variant", "names"),
    [
        ("no-pivot", {"question"}),
        ("latent", {"question", "auxiliary", PIVOT_SHARE}),
        ("supervised", {"question", "auxiliary", "token", PIVOT_SHARE}),
        ("tagger", {"token", PIVOT_SHARE}),
    ],
)
def test_each_variant_has_its_own_losses_and_padding_changes_none(build, variant, names):
    model, examples = build(variant)
    examples = [example._replace(spans=example.spans[:1], questions=example.questions[:1]) for example in examples]
    assert len({len(example.window.tokens) for example in examples}) == 2
    together, apart = compute_losses(model, examples), [compute_losses(model, [example]) for example in examples]
    assert together.keys() == names
    for name in names:
        counts = [
            len(e.questions[0]) if name == "question" else sum(index >= 0 for index in e.window.sentences)
            for e in examples
        ]
        mean = sum(count * actual[name].item() for count, actual in zip(counts, apart, strict=True)) / sum(counts)
        assert together[name].item() == pytest.approx(mean, abs=1e-4)


def test_swapping_the_roles_changes_no_loss(build):
    model, examples = build("latent")
    before = compute_losses(model, examples)
    model.swap_roles()
    after = compute_losses(model, examples)
    assert after[PIVOT_SHARE].item() == pytest.approx(1 - before[PIVOT_SHARE].item())
    assert [after[name].item() for name in ("question", "auxiliary")] == pytest.approx(
        [before[name].item() for name in ("question", "auxiliary")], abs=1e-4
    )


@pytest.mark.parametrize(("share", "extent"), [(0.0, "no"), (1.0, "every")])
def test_training_warns_once_when_the_pivot_collapses(cli, sample, tiny_t5, tmp_path, monkeypatch, share, extent):
    monkeypatch.setattr(fitting, "_MEAN_STEPS", 2)
    monkeypatch.setattr(
        fitting, "compute_losses", lambda *args: compute_losses(*args) | {PIVOT_SHARE: torch.tensor(share)}
    )
    options = "--backbone", tiny_t5, "--variant", "tagger", "--epochs", 2
    run = cli("model", "train", sample / "train.json", *options, "--output", tmp_path)
    assert run.log.count(f"nearly {extent} token is in it") == 1
    assert run.result["losses"][PIVOT_SHARE] == share


def test_the_rarer_role_of_a_latent_pivot_becomes_the_answer(cli, sample, tiny_t5, tmp_path, monkeypatch):
    def trained(share):
        monkeypatch.setattr(
            fitting, "compute_losses", lambda *args: compute_losses(*args) | {PIVOT_SHARE: torch.tensor(share)}
        )
        options = "--backbone", tiny_t5, "--variant", "latent", "--epochs", 1, "--gold-limit", 4, "--device", "cpu"
        run = cli("model", "train", sample / "train.json", *options, "--output", tmp_path / str(share))
        assert run.result["losses"][PIVOT_SHARE] == 0.25
        return load_model(run.result["model"]).role_table

    usual = trained(0.25)
    assert trained(0.75).equal(usual.flip(0))
    assert not usual.equal(usual.flip(0))


def copying_model(tokenizer, words):
    """A frozen network whose question is a word of the paragraph, far likelier item in the pivot, and the end mark.

    Its states hold the token's word in the first 16 places, and the word that was copied in the next 16.
    """
    start, marked, one_hot = 32, 33, torch.eye(16)
    sizes = TransformerConfig(tokenizer.get_vocab_size(), 64, 1, 16, feed_forward=1, encoder_layers=1, decoder_layers=1)
    weights = {
        name: torch.full(place.shape, float(name.endswith("norm.weight")))
        for name, place in Network(sizes).named_parameters()
    }
    pieces = [tokenizer.token_to_id(f"▁{word}") for word in words]
    weights["embedding"][pieces, :16] = one_hot
    weights["embedding"][PAD, start] = 1
    weights["decoder.0.cross.query.weight"][0, start] = 1 / 8  # a norm turns a lone 1 into 8
    weights["decoder.0.cross.key_value.weight"][0, marked] = 1
    weights["decoder.0.cross.key_value.weight"][16:, :16] = one_hot / 8
    weights["decoder.0.cross.out.weight"][16:32] = one_hot
    weights["output.weight"][pieces, 16:32] = one_hot
    weights["output.weight"][EOS, :16] = 4
    shape = ModelShape("latent", rank=0, predictor_width=64, instruction="")
    model = PivotModel(Backbone(sizes, weights, tokenizer), shape)
    model.role_table.requires_grad_(False).zero_()[INSIDE, marked] = 3
    return model


@pytest.mark.parametrize("seed", range(3))
def test_a_latent_pivot_finds_the_answer_from_the_questions_alone(tokenizer, tmp_path, seed):
    """Each question is the one word in nine that is of a secret set. Only the predictor can learn which those are."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    words = rng.sample(sorted(piece[1:] for piece in tokenizer.get_vocab() if piece[0] == "▁" and len(piece) > 2), 16)
    rows = []
    for number in range(1050):
        secret = rng.choice(words[:4])
        context = " ".join(rng.sample([secret, *rng.choices(words[4:], k=8)], 9))
        rows.append(Question(id=str(number), title="", context=context, text=secret, answers=()))
    model, held_out = copying_model(tokenizer, words), rows[-50:]
    examples = build_examples(rows[:-50], tokenizer, model.shape)
    fitting.fit(
        model, examples, TrainSettings(epochs=2, learning_rate=1e-2, seed=seed), str(tmp_path / "checkpoint"), {}
    )

    targets = [TextSpan(row.context, 0, len(row.context)) for row in held_out]
    for row, output in zip(held_out, with_induced_pivots(model, targets, Decoding(beams=1)), strict=True):
        assert [row.context[start:end] for start, end in output.pivot] == [row.text]
        assert output.questions[0][0] == row.text
