import shutil
from dataclasses import dataclass, replace
from typing import Annotated

import pytest

from jobs.transfer.cells import Arm, Cell
from jobs.transfer.config import read_transfer_config
from jobs.transfer.inputs import ExperimentInputs
from jobs.transfer.running import SQUAD_READING, CellRunner
from qgcore.reader.settings import ReaderSettings
from qgcore.settings import Setting


@dataclass(frozen=True, kw_only=True)
class LaterSettings(ReaderSettings):
    smoothing_rate: Annotated[float, Setting("A setting that a later release might add.")] = 0.5


@pytest.fixture
def folder_of(tmp_path, sample, tiny_bert):
    config = (
        f'output = "out"\n[reader]\ngold = "{sample}/train.json"\ntest = "{sample}/dev.json"\n[corpora]\nown = "unread"'
    )
    (tmp_path / "grid.toml").write_text(config)
    output, experiment, _ = read_transfer_config(str(tmp_path / "grid.toml"))

    def name(kind, **settings):
        inputs = ExperimentInputs(replace(experiment, reader=kind(model=tiny_bert, **settings)))
        return CellRunner(inputs, output, SQUAD_READING).folder(Cell(Arm(gold=8), seed=0, learning_rate=1e-3))

    return name


def test_a_new_setting_renames_a_cell_only_away_from_its_default(folder_of):
    assert folder_of(ReaderSettings) == folder_of(LaterSettings) == folder_of(LaterSettings, smoothing_rate=0.5)
    assert len({folder_of(LaterSettings, smoothing_rate=rate) for rate in (0.0, 0.5, 0.7)}) == 3


def test_a_model_in_a_setting_counts_by_its_content(folder_of, tiny_bert, tmp_path):
    copy = shutil.copytree(tiny_bert, tmp_path / "copy")
    before = folder_of(LaterSettings, teacher=tiny_bert)
    assert folder_of(LaterSettings, teacher=str(copy)) == before != folder_of(LaterSettings)
    (copy / "model.safetensors").write_bytes(b"trained again")
    assert folder_of(LaterSettings, teacher=str(copy)) != before
