import pytest
import torch

from qgcore.device import choose
from qgcore.errors import InputError


@pytest.mark.parametrize(
    ("asked", "gpu", "cpu_bfloat16", "expected"),
    [
        ("auto", None, False, "cpu float32"),
        ("auto", None, True, "cpu bfloat16"),
        ("auto", "without bfloat16", True, "cuda float32"),
        ("auto", "with bfloat16", False, "cuda bfloat16"),
        ("cpu", "with bfloat16", False, "cpu float32"),
    ],
)
def test_each_device_gets_its_best_precision(monkeypatch, asked, gpu, cpu_bfloat16, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu is not None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: gpu == "with bfloat16")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": cpu_bfloat16})
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    assert str(choose(asked)) == expected


def test_asking_for_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        choose("cuda")
