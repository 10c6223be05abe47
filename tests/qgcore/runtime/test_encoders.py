import pytest
import torch
from transformers import AutoConfig, AutoModel

from qgcore.runtime import fast_encoder, onednn
from qgcore.runtime.devices import Hardware
from qgcore.runtime.encoders import tune_for_inference, tune_for_training

CPU = Hardware(torch.device("cpu"), torch.float32)
TOKENS = torch.tensor([[5, 9, 2, 7, 3], [4, 8, 1, 1, 1]])  # 1 pads


def random_encoder(kind, activation):
    torch.manual_seed(0)
    sizes = {"vocab_size": 10, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    inner = {"intermediate_size": 48, "hidden_dim": 48, "hidden_act": activation, "activation": activation}
    network = AutoModel.from_config(AutoConfig.for_model(kind, **sizes, **inner)).eval().requires_grad_(False)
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


@pytest.mark.parametrize("activation", ["gelu", "gelu_new"])
@pytest.mark.parametrize("kind", ["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
@torch.inference_mode()
def test_an_encoder_tuned_for_inference_gives_transformers_states(kind, activation):
    network, mask = random_encoder(kind, activation), TOKENS > 1
    usual = network(input_ids=TOKENS, attention_mask=mask).last_hidden_state
    tune_for_inference(network, CPU)
    torch.testing.assert_close(network(input_ids=TOKENS, attention_mask=mask).last_hidden_state[mask], usual[mask])


def test_the_padded_attention_of_a_gpu_is_the_packed_one_of_a_cpu():
    torch.manual_seed(0)
    qkv, mask = torch.randn(*TOKENS.shape, 3 * 8), TOKENS > 1
    padded = fast_encoder._attend_padded(mask[:, None, None], 2, qkv)
    torch.testing.assert_close(padded[mask], fast_encoder._attend_packed([5, 2], 2, qkv[mask]))


@pytest.mark.skipif("avx2" not in onednn.cpu_features(), reason="int8 is chosen only with AVX2")
@torch.inference_mode()
def test_in_int8_a_row_is_the_same_alone_and_padded_in_a_batch():
    network = random_encoder("roberta", "gelu")
    tune_for_inference(network, Hardware(torch.device("cpu"), torch.float32, int8=True))
    together, alone = (network(input_ids=rows, attention_mask=rows > 1)[0] for rows in (TOKENS, TOKENS[1:, :2]))
    assert together[1:, :2].equal(alone)
