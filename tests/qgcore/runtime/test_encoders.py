import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoModelForQuestionAnswering

from qgcore.errors import InputError
from qgcore.reader.settings import DEFAULT_READER, DEFAULT_VERIFIER
from qgcore.runtime import onednn
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import EMBEDDING, READING, load_encoder, load_for_inference
from qgcore.runtime.inference_encoder import InferenceEncoder, attend_padded, read_config, with_berts_names
from qgcore.runtime.kernels.attention import attend_packed
from qgcore.runtime.packed_training import tune_for_training
from qgcore.storage import hub

CPU = Hardware(torch.device("cpu"), torch.float32)
TOKENS = torch.tensor([[5, 9, 2, 7, 3], [4, 8, 1, 1, 1]])  # 1 pads


def random_encoder(kind, activation, auto_class=AutoModel):
    torch.manual_seed(0)
    sizes = {"vocab_size": 10, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    inner = {"intermediate_size": 48, "hidden_dim": 48, "hidden_act": activation, "activation": activation}
    network = auto_class.from_config(AutoConfig.for_model(kind, **sizes, **inner)).eval().requires_grad_(False)
    for weight in network.parameters():  # fresh norms and biases are all alike, and would hide a mix-up
        weight += 0.1 * torch.randn_like(weight)
    return network


@pytest.mark.parametrize("kind", ["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
def test_an_encoder_tuned_for_training_gives_transformers_states_and_gradients(kind):
    network, mask = random_encoder(kind, "gelu").requires_grad_(True), TOKENS > 1

    def run():
        network.zero_grad()
        states = network(input_ids=TOKENS, attention_mask=mask).last_hidden_state[mask]
        states.sin().sum().backward()
        return states, {name: weight.grad for name, weight in network.named_parameters() if weight.grad is not None}

    usual = run()
    tune_for_training(network, CPU)
    assert not run()[0].allclose(usual[0], atol=1e-2)  # dropout
    network.eval()
    torch.testing.assert_close(run(), usual, atol=1e-4, rtol=1e-4)


def for_inference(network, hardware, head=None):
    weights = with_berts_names(network.state_dict(), network.config.model_type)
    return InferenceEncoder(read_config(network.config.to_dict()), weights, head, hardware)


@pytest.mark.parametrize("activation", ["gelu", "gelu_new", "relu"])
@pytest.mark.parametrize("kind", ["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
@torch.inference_mode()
def test_an_inference_encoder_gives_transformers_states_and_logits(kind, activation):
    network = random_encoder(kind, activation, AutoModelForQuestionAnswering)
    mask = TOKENS > 1
    inputs = {"input_ids": TOKENS, "attention_mask": mask}
    if kind in ("bert", "electra"):
        inputs["token_type_ids"] = TOKENS % 2
    usual = network(**inputs, output_hidden_states=True)
    ours = for_inference(network, CPU, "qa_outputs")(**inputs)
    torch.testing.assert_close(ours.last_hidden_state[mask], usual.hidden_states[-1][mask])
    torch.testing.assert_close(ours.start_logits[mask], usual.start_logits[mask])
    torch.testing.assert_close(ours.end_logits[mask], usual.end_logits[mask])


@pytest.mark.parametrize("change", [{"model_type": "deberta-v2"}, {"hidden_act": "mish"}, {"is_decoder": True}])
def test_any_other_model_is_left_to_transformers(change):
    plain = {"model_type": "bert", "hidden_act": "gelu"}
    assert read_config(plain)
    assert read_config(plain | change) is None


def test_a_reader_runs_without_importing_transformers(tiny_reader):
    code = f"""import sys, qgcore
qgcore.answer("Who?", ["Ann did."], reader={str(tiny_reader)!r}, gate="none")
print("transformers" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_missing_tensor_is_named(tiny_reader, tmp_path):
    folder = shutil.copytree(tiny_reader, tmp_path / "reader")
    weights = load_file(folder / "model.safetensors")
    del weights["bert.encoder.layer.0.output.dense.bias"]
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"it lacks 'encoder\.layer\.0\.output\.dense\.bias'"):
        load_for_inference(hub.pin(str(folder)), READING, CPU)


@pytest.mark.hub
@pytest.mark.parametrize("name", [DEFAULT_VERIFIER, DEFAULT_READER, "sentence-transformers/all-MiniLM-L6-v2"])
@torch.inference_mode()
def test_a_default_model_reads_text_as_it_does_in_transformers(name, texts):
    usual = load_encoder(hub.pin(name), EMBEDDING)
    ours = load_for_inference(hub.pin(name), EMBEDDING, CPU)
    for text in [*texts, " Café  ZÜRICH\n東京 [SEP] </s> <mask> 🙂\u200b naïve "]:
        expected, actual = (encoder.tokenizer.encode("Who?", text) for encoder in (usual, ours))
        assert (actual.ids, actual.offsets, actual.type_ids) == (expected.ids, expected.offsets, expected.type_ids)
    inputs = {"input_ids": torch.tensor([actual.ids]), "attention_mask": torch.ones(1, len(actual))}
    torch.testing.assert_close(ours.network(**inputs)[0], usual.network(**inputs)[0], atol=1e-3, rtol=1e-3)


def test_the_padded_attention_of_a_gpu_is_the_packed_one_of_a_cpu():
    torch.manual_seed(0)
    qkv, mask = torch.randn(*TOKENS.shape, 3 * 8), TOKENS > 1
    padded = attend_padded(mask[:, None, None], 2, qkv)
    torch.testing.assert_close(padded[mask], attend_packed([5, 2], 2, qkv[mask]))


@pytest.mark.skipif("avx2" not in onednn.cpu_features(), reason="int8 is chosen only with AVX2")
@torch.inference_mode()
def test_in_int8_a_row_is_the_same_alone_and_padded_in_a_batch():
    network = for_inference(random_encoder("roberta", "gelu"), Hardware(torch.device("cpu"), torch.float32, int8=True))
    together, alone = (network(input_ids=rows, attention_mask=rows > 1)[0] for rows in (TOKENS, TOKENS[1:, :2]))
    assert together[1:, :2].equal(alone)
