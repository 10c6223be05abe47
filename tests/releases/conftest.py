"""A copy of a release's stored files to work in, and a way to repeat the commands that made them."""

import json
import os
import shutil
from pathlib import Path

import pytest

RELEASES = Path(__file__).parent
MODIFIED = 1_700_000_000
MODELS = ("generator", "reader", "trained")  # their files stay as they are, since corpora record their digests


def relocate(path, folder):
    path.write_text(path.read_text().replace('"/data/', f'"{folder}/'))


def copy_release(folder, release, shared=()):
    """Copy a release's files, and those named in `shared` from the first release, as if they were made in `folder`."""
    shutil.copytree(RELEASES / release, folder)
    for name in shared:
        source = RELEASES / "b582bf1" / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    for path in folder.rglob("*"):
        if path.suffix == ".json" and path.parent.name not in MODELS:
            relocate(path, folder)
        os.utime(path, (MODIFIED, MODIFIED))
    return folder


def as_far_as(now, then):
    """Return `now` without the keys that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


def contents(folder, pattern):
    return {path: path.read_bytes() for path in Path(folder).glob(pattern)}


@pytest.fixture
def recorded(data):
    return json.loads((data / "recorded.json").read_text())


@pytest.fixture
def repeat(cli, recorded):
    """Run a recorded command, and return its result and the release's. No key may have gone."""

    def run(name, *options):
        then = recorded["commands"][name]
        done = cli(*then["command"].split(), *options)
        assert done.status == 0, done.log
        assert done.result.keys() >= then["result"].keys()
        return done.result, then["result"]

    return run
