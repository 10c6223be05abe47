import pytest
import torch
from safetensors.torch import load_file

from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.decode.beam_search import beam_search
from qgcore.pivot.decode.proposals import propose_runs
from qgcore.pivot.model import backbones
from qgcore.pivot.model.batches import collate
from qgcore.pivot.model.windows import EOS, UNKNOWN, make_windows
from qgcore.pivot.settings import PRESETS, Decoding, ModelShape
from qgcore.pivot.train import fitting
from qgcore.pivot.train.examples import Example
from qgcore.pivot.train.losses import compute_losses
from qgcore.runtime.devices import Hardware

SMALL = "--preset", "paper", "--layers", 1, "--width", 64, "--vocabulary", 400, "--device", "cpu"


def test_the_preset_has_the_papers_sizes():
    preset = PRESETS["paper"]
    sizes, shape = backbones.paper_config(preset, preset.vocabulary), preset.shape()
    assert (sizes.encoder_layers, sizes.decoder_layers, sizes.heads, sizes.width) == (4, 4, 6, 384)
    assert (sizes.vocabulary, sizes.dropout, shape.window_tokens, shape.max_question_tokens) == (30_000, 0.2, 256, 30)
    assert (Decoding.beams, Decoding.length_penalty) == (5, 0.9)


def test_the_vocabulary_spells_its_own_text(texts):
    tokenizer = backbones.train_vocabulary(texts, 300)
    assert tokenizer.get_vocab_size() == 300
    tokens = tokenizer.encode(texts[0][:60]).ids
    assert UNKNOWN not in tokens
    assert tokenizer.decode(tokens) == texts[0][:60]


def test_skip_gram_puts_words_that_share_contexts_close():
    texts = [f"{a} {b} {a}" for a in ("cat dog", "dog cat") for b in ("barks", "purrs")] * 200
    texts += [f"{a} {b} {a}" for a in ("tin zinc", "zinc tin") for b in ("melts", "rusts")] * 200
    tokenizer = backbones.train_vocabulary(texts, 200)
    embedding = torch.zeros(tokenizer.get_vocab_size(), 16)
    backbones.set_skip_gram(embedding, tokenizer, texts, seed=0)
    cat, dog, tin = (embedding[tokenizer.encode(word).ids[-1]] for word in ("cat", "dog", "tin"))
    assert cat @ dog > 0 > cat @ tin


@torch.inference_mode()
def test_decoding_step_by_step_scores_a_question_as_teacher_forcing_does(paper_generator, texts):
    model = load_model(paper_generator).place(Hardware(torch.device("cpu"), torch.float32), merge=True)
    windows = [make_windows(model.tokenizer, text, model.shape)[0] for text in (texts[0], texts[1][:80])]
    batch = collate(windows, model.device)
    states = model.encode(batch)
    pivot = (model.predictor(states, batch)[0] > 0) & (batch.sentences >= 0)
    cross_kv = model.cross_kv_of_mask(states, batch, pivot[:, None].float())
    for window, actual in zip(
        windows, beam_search(model, batch, cross_kv, batch.attention_mask[:, :1], Decoding()), strict=True
    ):
        target = [*actual.tokens, EOS] if actual.finished else actual.tokens
        loss = compute_losses(model, [Example(window, [(0, 0)], [target])])["question"].item()
        assert actual.score == pytest.approx(-loss * len(target) ** 0.1, abs=1e-3)


def test_an_interrupted_run_resumes_to_the_same_weights(cli, sample, tmp_path, monkeypatch):
    def train(name):
        return cli("model", "train", sample / "train.json", *SMALL, "--epochs", 2, "--output", tmp_path / name)

    def interrupted(*args):
        calls.append(args)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return compute_losses(*args)

    train("whole")
    calls = []
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "compute_losses", interrupted)
    assert [train("broken").status, train("broken").status] == [130, 0]
    torch.testing.assert_close(
        *(load_file(tmp_path / n / metadata.WEIGHTS) for n in ("whole", "broken")), atol=0, rtol=0
    )


def test_a_checkpoint_builds_a_corpus(cli, paper_generator, write_jsonl, texts, tmp_path):
    source = write_jsonl([{"text": text} for text in texts[:3]])
    options = "--model", paper_generator, "--filters", "none", "--workers", 1
    assert sum(cli("generate", source, *options, "--output", tmp_path / "corpus").result["pairs"].values()) >= 3
    assert cli("verify", tmp_path / "corpus").status == 0


@pytest.mark.parametrize(
    ("likely", "expected"),
    [
        ({"old": 0.6, "mill": 0.8, "1902": 0.9, "It": 0.55}, ["1902", "old mill", "It"]),
        ({"mill": 0.4}, ["mill"]),  # an empty pivot
    ],
)
def test_a_discontinuous_pivot_becomes_one_span_a_run(tokenizer, likely, expected):
    text = "The old mill closed in 1902. It burned."
    (window,) = make_windows(tokenizer, text, ModelShape())
    g = torch.full((len(window.tokens),), 0.1)
    for first, last in window.words():
        g[first : last + 1] = likely.get(text[window.word_starts[first] : window.word_ends[last]], 0.1)
    assert [text[pivot.start : pivot.end] for pivot in propose_runs(g.logit(), window, text, 4)] == expected


def test_joined_matrices_take_no_memory_until_they_are_read(tiny_generator):
    model = load_model(tiny_generator)
    name = "encoder.0.attention.qkv.layer.weight"
    assert name not in dict(model.network.named_parameters())
    query, key, value = model.network.encoder[0].attention.qkv.layer.weight.chunk(3)
    assert name in dict(model.network.named_parameters())
    assert query.shape == key.shape == value.shape
    assert not query.equal(key)


@pytest.mark.parametrize("width", [4, 300])
def test_a_fingerprint_is_the_same_for_a_matrix_and_its_blocks(width):
    matrix = torch.arange(6.0 * width).view(6, width)
    weights = (matrix, matrix.chunk(3), matrix.flip(0))
    whole, in_blocks, other = (backbones.Backbone(None, {"qkv": weight}, None).fingerprint() for weight in weights)
    assert whole == in_blocks != other
