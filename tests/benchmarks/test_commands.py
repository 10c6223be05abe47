import pytest

from benchmarks import commands
from benchmarks.measuring import Usage
from qgcore.errors import InputError


def test_each_format_is_extracted_by_itself(monkeypatch, tmp_path):
    (tmp_path / "html").mkdir()
    (tmp_path / "manual.pdf").touch()
    monkeypatch.setattr(commands, "measure_command", lambda _, __, path, *___: Usage(9, len(path.name), 200.4))
    assert commands.time_documents(str(tmp_path)) == {
        "html": {"cpu_seconds": 4, "peak_mb": 200},
        "manual.pdf": {"cpu_seconds": 10, "peak_mb": 200},
    }
    with pytest.raises(InputError, match="is no folder"):
        commands.time_documents(str(tmp_path / "manual.pdf"))
