import math

import pytest
import torch

from qgcore.datasets.squad import Question
from qgcore.pivot.evaluation.generator_outputs import TextSpan, token_coverage, word_pivot_probabilities
from qgcore.pivot.model.backbones import load_t5
from qgcore.pivot.model.batches import collate, collate_spans
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.settings import ModelShape
from qgcore.pivot.train import losses as losses_module
from qgcore.pivot.train.examples import GUESSES, build_examples
from qgcore.pivot.train.guesses import guess_answers
from qgcore.pivot.train.losses import compute_losses
from qgcore.storage import hub

TEXT = "The reef is dangerous. Robert Stevenson built the lighthouse, working slowly, for the Board of Trade."


@pytest.fixture
def model(tiny_t5):
    torch.manual_seed(0)
    model = PivotModel(load_t5(hub.pin(tiny_t5)), ModelShape("latent-spans"))
    torch.nn.init.normal_(model.role_table)
    return model.eval()


def test_guesses_are_phrases_near_the_questions_words_and_hold_none_of_them():
    actual = [TEXT[guess.start : guess.end] for guess in guess_answers("Who built the lighthouse?", TEXT, 9)]
    assert actual == ["Robert Stevenson", "Board of Trade", "working slowly", "reef", "dangerous"]


def test_the_answers_change_no_example(model, questions):
    unmarked = [Question(item.id, item.title, item.context, item.text, ()) for item in questions[:8]]
    examples = build_examples(unmarked, model.tokenizer, model.shape)
    assert examples == build_examples(questions[:8], model.tokenizer, model.shape)
    assert sum(len(example.spans) for example in examples) == 8 * GUESSES


def test_a_missing_guess_has_no_weight(model):
    (example,) = build_examples([Question("1", "", "It is in Fife.", "Where is it?", ())], model.tokenizer, model.shape)
    assert example.log_priors[1:] == (-math.inf,) * (GUESSES - 1)
    assert all(loss.isfinite() for loss in compute_losses(model, [example]).values())


def test_the_gradient_is_that_of_the_likelihood_summed_over_the_guesses(model):
    asked = Question("1", "", TEXT, "Who built the lighthouse?", ())
    (example,) = build_examples([asked], model.tokenizer, model.shape)
    batch, tokens = collate([example.window], model.device), len(example.questions[0])
    states = model.encode(batch)
    questions = losses_module.collate_questions([example.questions], model.device)
    joint = []
    for span, log_prior in zip(example.spans, example.log_priors, strict=True):
        spans, used = collate_spans([[span]], model.device)
        decoded = model.network.decode(questions, model.cross_kv(states, batch, spans))
        question = tokens * losses_module.question_loss(model, decoded, questions.targets, batch.tokens)
        joint.append(log_prior - question - losses_module.span_loss(model.predictor(states, batch)[1], spans, used))
    weights, actual = [model.role_table, model.predictor.length], compute_losses(model, [example])
    expected = torch.autograd.grad(-torch.stack(joint).logsumexp(0), weights)
    for got, wanted in zip(
        torch.autograd.grad(tokens * actual["question"] + actual["span"], weights), expected, strict=True
    ):
        torch.testing.assert_close(got, wanted, atol=1e-4, rtol=1e-3)


def test_the_heat_map_is_shaded_by_the_spans_that_cover_a_word(model):
    spans = torch.tensor([[0.1, 0.2], [0.3, 0.15], [0.25, 0.0]])
    assert token_coverage(spans.log()).tolist() == pytest.approx([0.3, 0.65, 0.4])
    assert len({g for _, g in word_pivot_probabilities(model, TextSpan(TEXT, 0, len(TEXT)))}) > 1


def test_questions_without_answers_train_a_generator_that_builds_a_corpus(
    cli, questions, tiny_t5, write_jsonl, tmp_path
):
    asked = write_jsonl([{"context": item.context, "question": item.text} for item in questions[:8]])
    options = "--backbone", tiny_t5, "--epochs", 1, "--output", tmp_path / "model"
    assert cli("model", "train", asked, "--variant", "latent-spans", *options).result["questions"] == 8
    (tmp_path / "text.txt").write_text(questions[0].context)
    options = "--model", tmp_path / "model", "--filters", "none", "--workers", 1, "--output", tmp_path / "corpus"
    pairs = cli("generate", tmp_path / "text.txt", *options).result["pairs"]
    assert sum(pairs.values()) == 4  # kept or not
