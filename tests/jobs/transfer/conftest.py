import shutil

import pytest

from jobs.transfer import running


@pytest.fixture
def transfer(cli, tmp_path, sample, tiny_bert):
    """Runs an experiment, in which SQuAD-format pairs stand in for a corpus."""
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)

    def run(grid, *flags, reader="", corpus="train.json", gold="train.json", test="dev.json", model=tiny_bert):
        (tmp_path / "grid.toml").write_text(f"""
            output = "out"
            [reader]
            model = "{model}"
            gold = "{gold}"
            test = "{test}"
            batch_size = 4
            {reader}
            [corpora]
            own = "{corpus}"
            [[grid]]
            {grid}
        """)
        return cli("transfer", tmp_path / "grid.toml", *flags)

    return run


@pytest.fixture
def trained(monkeypatch):
    """The names of the cells that have been trained."""
    names, fit = [], running.fit
    monkeypatch.setattr(running, "fit", lambda reader, name, *rest: (fit(reader, name, *rest), names.append(name))[0])
    return names
