from pathlib import Path

import pytest

from qgcore.build import activity
from qgcore.build.commit_log import RUN, ClaimLost, CommitLog
from qgcore.corpus.manifest import FORMAT_VERSION
from qgcore.errors import InputError, PivotQAError
from qgcore.storage import files


def claim(folder, token):
    log = CommitLog(str(folder), token)
    files.write_json(log.url(RUN), {"format_version": FORMAT_VERSION, "token": token})
    return log


@pytest.fixture
def log(tmp_path):
    return claim(tmp_path, tmp_path.name)


def test_the_first_commit_wins(log):
    assert [log.commit("phase", "step", {"attempt": number})["attempt"] for number in (1, 2)] == [1, 1]


def test_a_run_that_lost_its_folder_commits_nothing_and_its_records_do_not_count(log, tmp_path):
    log.commit("phase", "step", {"attempt": 1})
    successor = claim(tmp_path, "another")
    with pytest.raises(ClaimLost):
        log.commit("phase", "other", {})
    with pytest.raises(PivotQAError, match="is missing"):
        successor.require("phase", "step")
    assert successor.commit("phase", "step", {"attempt": 2})["attempt"] == 2


def test_a_record_whose_file_is_damaged_is_withdrawn(log):
    staged = log.stage(b"rows")
    log.commit("phase", "step", {"file": staged})
    assert log.read_intact("phase", "step", lambda commit: [commit["file"]])
    Path(log.url(staged)).write_bytes(b"rots")
    assert log.read_intact("phase", "step", lambda commit: [commit["file"]]) is None
    assert log.names("phase") == []


def test_the_first_failure_is_recorded_without_a_urls_secrets(log):
    for name in ("first", "second"):
        with pytest.raises(InputError), activity.recording_failure(log):
            raise InputError(f"https://ann:pw@host/{name}?sig=1: is bad")
    failure = activity.read_failure(log)
    assert (failure.message, failure.is_bad_input) == ("https://host/first: is bad", True)
    assert "sig=1" not in failure.traceback


def test_a_failure_that_the_folder_cannot_take_is_kept_on_this_machine(log, monkeypatch):
    def full_disk(*_):
        raise OSError("no space")

    monkeypatch.setattr(CommitLog, "commit", full_disk)
    activity.record_failure(log, activity.describe_failure(PivotQAError("the store is failing")))
    assert activity.take_spare_failure(log).message == "the store is failing"
    assert activity.take_spare_failure(log) is None
