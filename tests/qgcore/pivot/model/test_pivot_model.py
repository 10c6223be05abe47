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
