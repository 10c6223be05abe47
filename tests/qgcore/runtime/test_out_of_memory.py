"""Running out of memory is the machine's fault, wherever it happens, and never that of a file."""

import errno
from types import SimpleNamespace

import numpy as np
import pytest
import sentencepiece
import torch
from transformers import AutoModel

from qgcore.errors import is_out_of_memory
from qgcore.gate import search
from qgcore.gate.settings import GateSettings
from qgcore.pivot.model import backbones
from qgcore.runtime import encoders, onednn
from qgcore.runtime.devices import retry_on_oom
from qgcore.runtime.encoders import EMBEDDING, load_encoder
from qgcore.storage import hub


def raising(error, wrapper=None):
    def fail(*_, **__):
        if wrapper:
            raise wrapper from error
        raise error

    return fail


@pytest.mark.parametrize("wrapper", [None, OSError("Can't load the model"), ValueError("Couldn't instantiate")])
@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory")])
def test_in_loading_an_encoder(tiny_bert, monkeypatch, error, wrapper):
    monkeypatch.setattr(AutoModel, "from_pretrained", raising(error, wrapper))
    with pytest.raises(type(error)) as raised:
        load_encoder(hub.pin(tiny_bert), EMBEDDING)
    assert is_out_of_memory(raised.value)


def test_in_reading_a_tokenizer(tiny_t5, monkeypatch):
    monkeypatch.setattr(encoders, "Tokenizer", SimpleNamespace(from_str=raising(MemoryError())))
    with pytest.raises(MemoryError):
        encoders.read_tokenizer(f"{tiny_t5}/tokenizer.json")


def test_in_training_a_vocabulary(monkeypatch):
    monkeypatch.setattr(sentencepiece.SentencePieceTrainer, "train", raising(RuntimeError("std::bad_alloc")))
    with pytest.raises(RuntimeError, match="bad_alloc"):
        backbones.train_vocabulary(["a text"], 200)


def test_in_searching_a_gates_settings(monkeypatch):
    monkeypatch.setattr(search.LogisticRegression, "fit", raising(MemoryError()))
    with pytest.raises(MemoryError):
        search.Search(np.eye(6), 0, np.arange(6) < 3, GateSettings(trials=1)).best()


def test_in_trying_an_operator(fresh_trials, monkeypatch):
    monkeypatch.setattr(onednn, "pack_weight", raising(MemoryError()))
    with pytest.raises(MemoryError):
        onednn.has_linear(torch.float32, "none")


def test_a_batch_is_halved_on_a_cpu_too_and_one_item_that_does_not_fit_is_an_error():
    def work(batch):
        return len(torch.empty(1 << 60 if len(batch) > 2 or 9 in batch else len(batch), dtype=torch.uint8))

    assert [size for _, size in retry_on_oom(work, [range(8)])] == [2, 2, 2, 2]
    with pytest.raises(RuntimeError, match="allocate memory"):
        list(retry_on_oom(work, [range(10)]))
