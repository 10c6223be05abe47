import torch

from qgcore.pivot.model.pivot_model import assign_roles, role_count
from qgcore.pivot.settings import ModelShape


def test_roles_give_the_signed_bucketed_distance_within_the_sentence():
    sentences = torch.tensor([[-1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, -1]])
    roles = assign_roles(torch.tensor([[[6, 7], [1, 1]]]), sentences, distance_edges=(1, 3))
    assert roles[0, 0].tolist() == [0, 0, 4, 3, 3, 2, 1, 1, 5, 6, 6, 0, 0]
    assert roles[0, 1].tolist() == [0, 1] + [0] * 11


def test_there_are_18_roles_by_default():
    assert role_count(ModelShape().distance_edges) == 18


@torch.inference_mode()
def test_the_padded_encoder_of_a_gpu_is_the_packed_one_of_a_cpu(untrained):
    network = untrained.network
    x = torch.randn(2, 40, network.config.width, generator=torch.Generator().manual_seed(0))
    mask = torch.arange(40) < torch.tensor([[40], [7]])
    padded, packed = network._encode_padded(x, mask), network._encode_packed(x, mask)
    torch.testing.assert_close(padded[mask], packed[mask], atol=1e-4, rtol=1e-4)
