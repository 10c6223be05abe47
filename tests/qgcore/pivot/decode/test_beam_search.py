"""Our beam search against a plain one: transformers' T5, a pivot at a time, on C = H + Z, with no cache."""

from dataclasses import replace

import pytest
import torch
from transformers import T5ForConditionalGeneration

from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode import beam_search as search_module
from qgcore.pivot.decode.proposals import propose_spans
from qgcore.pivot.model.batches import collate, collate_spans
from qgcore.pivot.model.pivot_model import assign_roles
from qgcore.pivot.model.windows import EOS, PAD, make_windows
from qgcore.pivot.settings import Decoding
from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


@pytest.fixture
def drawn(untrained, tiny_t5):
    """A tiny model and its reference. Its adapter is drawn from a seed, as training's result varies with the CPU."""
    torch.manual_seed(4)  # some of its questions end, at various lengths, and some never do
    for name, weight in untrained.trainable_weights().items():
        if name.endswith(".up"):
            torch.nn.init.normal_(weight, std=0.3)
    torch.nn.init.normal_(untrained.role_table, std=3)  # so that questions differ by pivot
    untrained.common_pieces = untrained.common_pieces[::3]
    t5 = as_transformers(untrained, hub.pin(tiny_t5))
    for head in (untrained.network.output, t5.lm_head):  # so that more of them end; a copy leaves the embedding alone
        head.weight = torch.nn.Parameter(head.weight.index_copy(0, torch.tensor(EOS), 1.25 * head.weight[[EOS]]))
    return untrained.eval(), t5


def merged(layer):
    return layer.layer.weight + layer.up @ layer.down if hasattr(layer, "up") else layer.weight


def as_transformers(model, backbone):
    """The model's weights in transformers' own T5."""
    t5 = T5ForConditionalGeneration.from_pretrained(hub.fetch(backbone)).eval()
    for ours, theirs in ((model.network.encoder, t5.encoder), (model.network.decoder, t5.decoder)):
        for layer, block in zip(ours, theirs.block, strict=True):
            attention, dense = block.layer[0].SelfAttention, block.layer[-1].DenseReluDense
            fused = [
                (layer.attention.qkv, [attention.q, attention.k, attention.v]),
                (layer.attention.out, [attention.o]),
                (layer.feed_forward.expand, [dense.wi_0, dense.wi_1]),
                (layer.feed_forward.out, [dense.wo]),
            ]
            if theirs is t5.decoder:
                cross = block.layer[1].EncDecAttention
                fused += [(layer.cross.query, [cross.q]), (layer.cross.key_value, [cross.k, cross.v])]
                fused += [(layer.cross.out, [cross.o])]
            for source, targets in fused:
                for target, weight in zip(targets, merged(source).chunk(len(targets)), strict=True):
                    target.weight.data = weight
    return t5


def plain_search(t5, model, window, span, decoding, max_tokens):
    roles = assign_roles(torch.tensor([[span]]), torch.tensor([window.sentences]), model.shape.distance_edges)
    memory = t5.encoder(torch.tensor([window.tokens])).last_hidden_state + model.role_table[roles[0]]
    barred = torch.full((t5.config.vocab_size,), -torch.inf)
    barred[[*model.common_pieces.tolist(), *window.tokens]] = 0
    beams, finished = [(0.0, [PAD])], []
    for length in range(1, max_tokens + 1):
        inputs = torch.tensor([tokens for _, tokens in beams])
        logits = t5(
            encoder_outputs=(memory.expand(len(beams), -1, -1),), decoder_input_ids=inputs, use_cache=False
        ).logits
        extended = [
            (total + log_probability, tokens, token)
            for (total, tokens), row in zip(beams, (logits[:, -1] + barred).log_softmax(-1).tolist(), strict=True)
            for token, log_probability in enumerate(row)
        ]
        extended.sort(key=lambda item: -item[0])
        penalty = length**decoding.length_penalty
        finished += [
            (total / penalty, tokens[1:]) for total, tokens, token in extended[: decoding.beams] if token == EOS
        ]
        going = [item for item in extended[: 2 * decoding.beams] if item[2] != EOS][: decoding.beams]
        beams = [(total, [*tokens, token]) for total, tokens, token in going]
        if finished and max(finished)[0] >= beams[0][0] / penalty:
            break
    return (*max(finished), True) if finished else (beams[0][0] / penalty, beams[0][1][1:], False)


def search(model, texts, counts, decoding, max_tokens, spans=None):
    windows = [make_windows(model.tokenizer, text, model.shape)[0] for text in texts]
    batch = collate(windows, model.device)
    states = model.encode(batch)
    scores = model.predictor(states, batch)[1]
    spans = spans or [[pivot.span for pivot in row] for row in propose_spans(scores, windows, texts, counts)]
    stacked, used = collate_spans(spans, model.device)
    model.shape = replace(model.shape, max_question_tokens=max_tokens)
    return (
        windows,
        spans,
        search_module.beam_search(model, batch, model.cross_kv(states, batch, stacked), used, decoding),
    )


@torch.inference_mode()
def compare(model, t5, texts, counts, decoding, max_tokens):
    model.place(CPU, merge=True)
    windows, spans, actual = search(model, texts, counts, decoding, max_tokens)
    expected = [
        plain_search(t5, model, window, span, decoding, max_tokens)
        for window, row in zip(windows, spans, strict=True)
        for span in row
    ]
    assert len(actual) == sum(counts)
    assert [(h.tokens, h.finished) for h in actual] == [(tokens, finished) for _, tokens, finished in expected]
    assert [h.score for h in actual] == pytest.approx([score for score, _, _ in expected], abs=1e-3)
    return actual


@pytest.mark.parametrize("stage_ends", search_module.STAGE_ENDS.values(), ids=search_module.STAGE_ENDS)
@pytest.mark.parametrize("beams", [1, 2, 5])
def test_gives_the_reference_tokens_for_a_ragged_batch(drawn, texts, beams, stage_ends, monkeypatch):
    monkeypatch.setitem(search_module.STAGE_ENDS, "cpu", stage_ends)
    actual = compare(*drawn, [texts[0], texts[3][:90], texts[5], texts[9]], [3, 1, 0, 4], Decoding(beams=beams), 40)
    assert {h.finished for h in actual} == {True, False}


def test_a_gpus_rarer_drops_of_finished_pivots_change_nothing(drawn, texts, monkeypatch):
    monkeypatch.setitem(search_module.STAGE_ENDS, "cpu", (6, 12, 18, 24))
    decoding = Decoding(beams=5, length_penalty=2)  # so that a pivot would find a better question if it went on
    actual = compare(*drawn, texts[:4], [2, 1, 2, 1], decoding, 40)
    assert len({len(h.tokens) for h in actual}) > 1


@torch.inference_mode()
def test_a_margin_spares_the_decoder_the_beams_that_trail(drawn, texts):
    model, rows = drawn[0].place(CPU, merge=True), []
    model.network.decoder_norm.register_forward_hook(lambda _, __, states: rows.append(len(states)))

    def run(beams, margin):
        rows.clear()
        model.beam_margin = margin
        return [h.tokens for h in search(model, texts[:2], [2, 2], Decoding(beams=beams), 12)[2]], sum(rows)

    (exact, most), (wide, _) = run(5, None), run(5, 100)
    assert wide == exact
    assert run(5, 0)[1] <= run(1, None)[1] < run(5, 1)[1] < most


def test_float32_drops_no_beam(untrained):
    assert untrained.place(CPU, merge=False).beam_margin is None
    assert untrained.place(replace(CPU, dtype=torch.bfloat16), merge=False).beam_margin > 0


def test_marks_questions_that_reach_the_length_limit(drawn, texts):
    actual = compare(*drawn, texts[:2], [2, 2], Decoding(beams=2), 2)
    assert {len(h.tokens) for h in actual if not h.finished} == {2}


@pytest.mark.hub
@pytest.mark.parametrize("beams", [1, 5])
def test_the_shipped_model_gives_the_reference_tokens(texts, beams):
    model = load_model(metadata.folder_of("small"))
    t5 = as_transformers(model, metadata.read_metadata(metadata.folder_of("small")).backbone)
    actual = compare(model, t5, [texts[0], texts[4][:150]], [3, 2], Decoding(beams=beams), 40)
    assert all(h.finished for h in actual)
    assert len({len(h.tokens) for h in actual}) > 1  # so some rows were dropped while others went on


@torch.inference_mode()
def scores_beside_float32(folder, hardware, texts, counts):
    def run(on, spans=None):
        model = load_model(folder).place(on, merge=True)
        return search(model, texts, counts, Decoding(beams=1), 1, spans)  # one step, so no tie can flip

    _, spans, exact = run(CPU)
    return [h.score for h in run(hardware, spans)[2]], [h.score for h in exact]


@pytest.mark.skipif(not onednn.has_bfloat16(), reason="oneDNN has no bfloat16 on this CPU")
def test_bfloat16_scores_close_to_float32(tiny_generator, texts):
    actual, exact = scores_beside_float32(tiny_generator, replace(CPU, dtype=torch.bfloat16), texts[:3], [2, 2, 2])
    assert actual == pytest.approx(exact, abs=0.05)


@pytest.mark.hub
@pytest.mark.skipif("avx2" not in onednn.cpu_features(), reason="int8 is chosen only with AVX2")
def test_the_shipped_model_in_int8_scores_close_to_float32(texts):
    actual, exact = scores_beside_float32(metadata.folder_of("small"), replace(CPU, int8=True), texts[:3], [4, 4, 4])
    errors = (torch.tensor(actual) - torch.tensor(exact)).abs()  # a doubtful token's varies with the processor
    assert (errors.median() < 0.05, errors.max() < 0.5) == (True, True)
