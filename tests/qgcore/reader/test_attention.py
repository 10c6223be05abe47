import torch

from qgcore import hub
from qgcore.reader.attention import use_cpu_attention
from qgcore.reader.model import Reader


def test_the_training_attention_gives_the_usual_logits(tiny_reader, questions):
    reader = Reader(hub.pin(tiny_reader), trained=True)
    windows = reader.cut([(question.text, question.context) for question in questions[::9]])
    usual = reader.logits(windows)
    use_cpu_attention(reader.network)
    torch.testing.assert_close(reader.logits(windows), usual, atol=1e-4, rtol=1e-4)
