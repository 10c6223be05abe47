import hashlib
from pathlib import Path

import pytest

from jobs.transfer import squad_download
from qgcore.errors import StoreError
from qgcore.storage import hub


@pytest.fixture
def served(dump_site, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/dev.json").write_bytes(b"{}")
    monkeypatch.setattr(squad_download, "SITE", dump_site.url)
    monkeypatch.setitem(squad_download.FILES, "test", ("dev.json", hashlib.sha256(b"{}").hexdigest()))
    monkeypatch.setattr(hub, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "site/dev.json"


def test_squad_is_downloaded_once(served):
    path = squad_download.squad_file("test")
    served.unlink()
    assert (squad_download.squad_file("test"), Path(path).read_bytes()) == (path, b"{}")


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"{ }")])
def test_a_failed_download_is_not_kept_and_names_the_path_to_give(served, tmp_path, spoil):
    spoil(served)
    with pytest.raises(StoreError, match=r"set reader\.test to the path of dev\.json"):
        squad_download.squad_file("test")
    assert not list(tmp_path.glob("cache/*"))


def test_the_dev_checksum_is_that_of_the_official_file(real_data):
    import lzma

    content = lzma.decompress((real_data / "squad/dev-v1.1.json.xz").read_bytes())
    assert hashlib.sha256(content).hexdigest() == squad_download.FILES["test"][1]
