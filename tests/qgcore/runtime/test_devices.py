import pytest
import torch

from qgcore.errors import InputError
from qgcore.runtime import onednn
from qgcore.runtime.devices import choose

ZEN_4 = "avx2 avx512_bf16 sse4a"


@pytest.mark.parametrize(
    ("asked", "gpu", "cpu", "usual", "for_pairs"),
    [
        ("auto", None, "neon", "cpu float32", "cpu float32"),
        ("auto", None, "avx2 sse4a", "cpu float32", "cpu int8"),
        ("auto", None, "avx2 avx512_bf16", "cpu float32", "cpu int8"),
        ("auto", None, "avx2 avx512_bf16 amx_bf16", "cpu bfloat16", "cpu bfloat16"),
        ("auto", None, ZEN_4, "cpu bfloat16", "cpu int8"),
        ("auto", "without bfloat16", ZEN_4, "cuda float32", "cuda float32"),
        ("auto", "with bfloat16", "avx2", "cuda bfloat16", "cuda bfloat16"),
        ("cpu", "with bfloat16", "avx2", "cpu float32", "cpu int8"),
    ],
)
def test_each_device_gets_its_best_precision(monkeypatch, asked, gpu, cpu, usual, for_pairs):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu is not None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: gpu == "with bfloat16")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(cpu.split(), True))
    monkeypatch.setattr(onednn, "has_bfloat16", lambda: True)
    monkeypatch.setattr(onednn, "int8_weight_levels", lambda: 127)
    assert (str(choose(asked)), str(choose(asked, allow_int8=True))) == (usual, for_pairs)


def test_asking_for_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        choose("cuda")
