"""The peers' models, converted to int8 for CTranslate2 and ONNX Runtime."""

import shutil
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForQuestionAnswering

from benchmarks.assembled import ModelFiles


def to_ctranslate2(model: str, folder: str) -> None:
    """Convert a transformers model to CTranslate2's format, in int8."""
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(model).convert(folder, quantization="int8", force=True)


def convert_all(backbone: str, verifier: str, target: Path) -> None:
    """Write the assembled job's models into `target`, which appears only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        models = ModelFiles(Path(scratch, "models"))
        models.folder.mkdir()
        to_ctranslate2(backbone, models.writer)
        to_ctranslate2(verifier, models.encoder)
        reader = AutoModelForQuestionAnswering.from_pretrained(verifier, attn_implementation="eager").eval()
        save_file(reader.qa_outputs.state_dict(), models.head)
        _to_onnx(reader, f"{scratch}/float.onnx", models.onnx_reader)
        shutil.copyfile(f"{backbone}/tokenizer.json", models.writer_tokenizer)
        shutil.copyfile(f"{verifier}/tokenizer.json", models.reader_tokenizer)
        models.folder.rename(target)


class _Logits(torch.nn.Module):
    """A reader as a function from tensors to a tensor, which is what the exporter traces."""

    def __init__(self, reader: torch.nn.Module) -> None:
        super().__init__()
        self.reader = reader

    def forward(self, tokens: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        mask = (1.0 - attention_mask.unsqueeze(1).unsqueeze(2).float()) * -10000.0
        return torch.stack(self.reader(input_ids=tokens, attention_mask=mask, return_dict=False)[:2], dim=-1)


def _to_onnx(reader: torch.nn.Module, scratch: str, path: str) -> None:
    """Follow ONNX Runtime's own recipe for BERT: fuse the layers, then quantise their weights."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    example = torch.ones(2, 8, dtype=torch.long)
    names = ["tokens", "attention_mask"]
    axes = {name: {0: "pairs", 1: "length"} for name in names}
    torch.onnx.export(
        _Logits(reader).eval(), (example + 4, example), scratch, input_names=names, dynamic_axes=axes, dynamo=False
    )
    optimize_model(scratch, "bert", opt_level=0).save_model_to_file(scratch)
    quantize_dynamic(scratch, path, extra_options={"DefaultTensorType": TensorProto.FLOAT})
