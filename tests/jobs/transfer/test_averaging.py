"""`reader.keep_start` in a grid."""

from pathlib import Path

import torch
from safetensors.torch import load_file

GRID = "pairs = 8\ngold = 4\nschedules = 'gold-first'"


def heads(result):
    return [load_file(Path(folder, "model.safetensors"))["qa_outputs.weight"] for folder in result["weights"]]


def test_an_arm_and_its_control_are_averaged_with_their_first_stage_which_is_not_trained_again(transfer, trained):
    first, *later = heads(transfer(GRID, "--keep-weights", "all").result)
    trained.clear()
    same_first, *averaged = heads(transfer(GRID, "--keep-weights", "all", reader="keep_start = 0.25").result)
    assert len(trained) == len(averaged) == 2
    assert same_first.equal(first)
    for plain, average in zip(later, averaged, strict=True):
        assert not average.equal(plain)
        torch.testing.assert_close(average, 0.25 * first + 0.75 * plain, atol=1e-7, rtol=0)


def test_it_is_refused_where_no_cell_starts_from_a_reader(transfer):
    assert "no cell starts from one" in transfer("pairs = 4\nschedules = 'mixed'", reader="keep_start = 0.5").error
