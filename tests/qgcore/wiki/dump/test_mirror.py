import json

import pytest

from qgcore.errors import InputError, StoreError
from qgcore.wiki.dump.mirror import newest_dump


@pytest.fixture
def mirror(server):
    listed = {"a.xml.bz2": {"size": 1, "sha1": "0"}, "a-index.txt.bz2": {"size": 1, "sha1": "1"}}
    server.body = json.dumps({"jobs": {"articlesmultistreamdump": {"status": "done", "files": listed}}}).encode()
    server.pages["/wiki/"] = b'<a href="20260101/"></a><a href="20260201/"></a>'
    return server


@pytest.mark.parametrize("fault", [429, 503, "drop", "cut"])
@pytest.mark.parametrize("good_replies", [0, 1])
def test_a_passing_failure_does_not_hide_the_newest_dump(mirror, fault, good_replies):
    mirror.faults = [None] * good_replies + [fault]
    date, dump = newest_dump(mirror.url, "wiki")
    assert (date, [file.url for file in dump]) == ("20260201", [f"{mirror.url}/wiki/20260201/a.xml.bz2"])


@pytest.mark.parametrize("good_replies", [0, 1])
def test_a_lasting_failure_is_named(mirror, good_replies):
    mirror.faults = [None] * good_replies + [503] * 50
    with pytest.raises(StoreError, match="HTTP 503"):
        newest_dump(mirror.url, "wiki")


@pytest.mark.parametrize("page", [b"<html>Back soon</html>", b"", b"[]"])
def test_a_page_that_is_no_status_is_the_mirrors_failure(mirror, page):
    mirror.body = page
    with pytest.raises(StoreError, match="20260201/dumpstatus"):
        newest_dump(mirror.url, "wiki")


def test_only_a_missing_page_means_no_dump(mirror):
    mirror.faults = [None, 404]
    assert newest_dump(mirror.url, "wiki")[0] == "20260101"
    mirror.faults = [404]
    with pytest.raises(InputError, match="no complete dump"):
        newest_dump(mirror.url, "wiki")
