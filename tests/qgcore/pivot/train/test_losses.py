import math

import pytest
import torch
from transformers import T5ForConditionalGeneration

from qgcore.pivot.model.backbones import load_t5
from qgcore.pivot.model.pivot_model import PivotModel, assign_roles
from qgcore.pivot.settings import ModelShape
from qgcore.pivot.train.examples import Example, build_examples
from qgcore.pivot.train.losses import compute_losses, question_loss, span_loss, token_loss
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub


@pytest.mark.parametrize(
    "options", [{"feed_forward_proj": "relu"}, {"tie_word_embeddings": False}, {"num_decoder_layers": 3}]
)
def test_a_padded_batch_has_the_loss_that_transformers_gives_on_h_plus_z(make_t5, questions, options):
    folder = make_t5(**options)
    model, t5 = (
        PivotModel(load_t5(hub.pin(folder)), ModelShape()),
        T5ForConditionalGeneration.from_pretrained(folder),
    )
    torch.nn.init.normal_(model.role_table)
    examples = build_examples(questions[2:12], model.tokenizer, model.shape)
    assert len({len(example.spans) for example in examples}) > 1

    total = count = 0
    for window, spans, targets, _ in examples:
        states = t5.encoder(torch.tensor([window.tokens])).last_hidden_state
        for span, target in zip(spans, targets, strict=True):
            roles = assign_roles(torch.tensor([[span]]), torch.tensor([window.sentences]), model.shape.distance_edges)
            loss = t5(encoder_outputs=(states + model.role_table[roles[0]],), labels=torch.tensor([target])).loss
            total, count = total + loss * len(target), count + len(target)
    ours = compute_losses(model, examples)["question"]
    assert ours.item() == pytest.approx((total / count).item(), abs=1e-4)
    gradients = [torch.autograd.grad(loss, model.role_table)[0] for loss in (ours, total / count)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_the_encoder_reads_each_paragraph_once(untrained, questions):
    examples = build_examples(questions[:8], untrained.tokenizer, untrained.shape)
    rows = []
    untrained.network.encoder_norm.register_forward_hook(lambda _, __, states: rows.append(len(states)))
    compute_losses(untrained, examples)
    assert len(examples) == 2
    assert rows == [sum(len(example.window.tokens) for example in examples)]
    assert sum(len(example.spans) for example in examples) > 2


def test_padding_does_not_change_the_span_loss(untrained, questions):
    short, long = sorted(
        build_examples(questions[:8], untrained.tokenizer, untrained.shape), key=lambda e: len(e.window.tokens)
    )
    short, long = (Example(e.window, [min(e.spans, key=lambda s: s[1] - s[0])], e.questions[:1]) for e in (short, long))
    apart = (compute_losses(untrained, [short])["span"] + compute_losses(untrained, [long])["span"]) / 2
    assert compute_losses(untrained, [short, long])["span"].item() == pytest.approx(apart.item(), abs=1e-4)


def test_merging_the_adapter_changes_no_loss(untrained, questions):
    examples = build_examples(questions[:4], untrained.tokenizer, untrained.shape)
    plain = compute_losses(untrained, examples)["question"].item()
    for name, weight in untrained.trainable_weights().items():
        if name.endswith(".up"):
            torch.nn.init.normal_(weight, std=0.1)
    adapted = compute_losses(untrained, examples)["question"].item()
    untrained.place(Hardware(torch.device("cpu"), torch.float32), merge=True)
    assert adapted != pytest.approx(plain, abs=1e-3)
    assert compute_losses(untrained, examples)["question"].item() == pytest.approx(adapted, abs=1e-4)


def test_training_in_bfloat16_gives_every_trained_weight_a_float32_gradient(untrained, questions):
    untrained.place(Hardware(torch.device("cpu"), torch.bfloat16), merge=False)
    sum(
        compute_losses(untrained, build_examples(questions[:8], untrained.tokenizer, untrained.shape)).values()
    ).backward()
    assert all(
        w.grad.dtype == torch.float32 and w.grad.isfinite().all() for w in untrained.trainable_weights().values()
    )


def test_a_gpus_question_loss_over_the_masked_vocabulary_is_the_cpus(untrained, monkeypatch):
    untrained.common_pieces = untrained.common_pieces[:4]
    arguments = torch.randn(3, untrained.network.config.width), torch.tensor([9, 1, 30]), torch.tensor([[9, 12, 12]])
    on_cpu = question_loss(untrained, *arguments).item()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert question_loss(untrained, *arguments).item() == pytest.approx(on_cpu)


def test_token_loss_is_cross_entropy_against_the_union_of_answers():
    g = torch.tensor([[0.5, 0.8, 0.6, 0.1, 0.3]])
    spans, used = torch.tensor([[[1, 2], [2, 2], [3, 3]]]), torch.tensor([[True, True, False]])
    in_paragraph = torch.tensor([[False, True, True, True, False]])
    expected = -(math.log(0.8) + math.log(0.6) + math.log(0.9)) / 3
    assert token_loss(g.logit(), spans, used, in_paragraph).item() == pytest.approx(expected)


def test_span_loss_leaves_out_answers_that_cannot_be_proposed():
    scores = torch.tensor([[[0.5, 0.25], [0.25, 0.0], [0.0, 0.0]]]).log()
    spans = torch.tensor([[[0, 0], [0, 1], [1, 2], [0, 2]]])  # the third is not allowed, the fourth too long
    loss = span_loss(scores, spans, torch.ones(1, 4, dtype=torch.bool))
    assert loss.item() == pytest.approx(-(math.log(0.5) + math.log(0.25)) / 2)
