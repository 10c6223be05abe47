import torch

from qgcore.reader.model import Reader
from qgcore.reader.prediction import load_reader
from qgcore.runtime.device import Hardware
from qgcore.runtime.encoders import use_cpu_attention
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)


def test_the_training_attention_gives_the_usual_logits(tiny_reader, questions):
    reader = Reader(hub.pin(tiny_reader), trained=True)
    windows = reader.cut([(question.text, question.context) for question in questions[::9]])
    usual = reader.logits(windows)
    use_cpu_attention(reader.network)
    torch.testing.assert_close(reader.logits(windows), usual, atol=1e-4, rtol=1e-4)


@torch.inference_mode()
def test_a_reader_loaded_for_inference_gives_transformers_logits(tiny_reader, questions):
    plain, tuned = Reader(hub.pin(tiny_reader), trained=True), load_reader(hub.pin(tiny_reader), CPU)
    windows = plain.cut([(question.text, question.context) for question in questions[:6]])
    torch.testing.assert_close(tuned.logits(windows), plain.logits(windows), atol=1e-4, rtol=1e-4)
