"""The commands, configs, snippets and links that the docs show."""

import re
import shlex
import textwrap
from pathlib import Path

import pytest

from jobs.parser import parse
from jobs.reference import reference_page
from jobs.run.config import read_config
from jobs.transfer import config as transfer_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "labels/README.md"]
PAGES += sorted(ROOT.glob("qgcore/*/shipped/README.md"))
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return [textwrap.dedent(block) for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(text):
    lines = re.sub(r"\\\n(# )?", " ", text).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in map(str.strip, lines) if line.startswith("pivotqa ")]


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/reference.md").read_text() == reference_page(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES + sorted(ROOT.glob("examples/*.toml")), ids=lambda page: page.name)
def test_every_command_is_accepted(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_example = page.suffix == ".toml"
    text = re.sub(r"(?m)^# +", "", page.read_text()) if is_example else "".join(blocks(page, "sh"))
    for words in command_lines(text):
        invocation = parse(words)
        if invocation:
            local = {name: value for name, value in invocation.values.items() if "://" not in str(value)}
            invocation.command.arguments({name: "x" + name for name in invocation.values.keys() - local.keys()} | local)
            assert all("runner" in word or "dask" in word for word in invocation.values.get("beam_args", ())[:1]), words


@EVERY_PAGE
def test_every_whole_config_reads(page, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer_config, "squad_file", str)
    for text in blocks(page, "toml"):
        if "output = " in text:
            (tmp_path / "config.toml").write_text(text)
            read = read_config if "[corpus]" in text or "[schedule]" in text else transfer_config.read_transfer_config
            assert read(str(tmp_path / "config.toml")).output


@EVERY_PAGE
def test_every_link_leads_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


@EVERY_PAGE
def test_every_source_file_that_is_named_exists(page):
    named = re.findall(r"`((?:qgcore|pipelines|jobs|benchmarks|tests)/[\w/.]*)`", page.read_text())
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.hub
@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_snippets_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for snippet in blocks(ROOT / name, "python"):
        exec(snippet, {})
        written = "".join(path.read_text() for path in tmp_path.glob("pairs-*"))
        assert re.search(r"\?|1889", capsys.readouterr().out + written), snippet
