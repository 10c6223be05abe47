"""The commands, configs, snippets and links that the docs show."""

import re
import shlex
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from jobs.parser import parse
from jobs.reference import reference_page
from jobs.run.config import read_config
from jobs.transfer import config as transfer_config
from qgcore.export import formats as export_formats
from qgcore.inputs.documents import formats as document_formats
from qgcore.pairs.filters import table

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
            paths = {name for name, parameter in invocation.command.parameters.items() if parameter.setting.role}
            invocation.command.arguments(
                invocation.values | {name: f"x{name}" for name in paths & set(invocation.values)}
            )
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


def test_the_extensions_work_as_they_are_shown(generate, cli, rows_of, tmp_path, monkeypatch):
    filter_code, document_code, export_code = blocks(ROOT / "docs/extending.md", "python")
    extension = ModuleType("org")
    vars(extension).update(vars(export_formats))
    exec("\n".join([filter_code, document_code, export_code]), vars(extension))
    monkeypatch.setattr(table, "FILTERS", [*table.FILTERS, extension.LONG_ANSWER])
    monkeypatch.setitem(sys.modules, "qgcore.inputs.documents.org", extension)
    monkeypatch.setitem(document_formats.FORMATS, ".org", document_formats.Format("org"))
    monkeypatch.setitem(export_formats.FORMATS, "jsonl", export_formats.Format(extension.flash_cards))

    text = "The harbour company of Tessen built the mill in 1871, and it ground barley for the farms of the valley."
    (tmp_path / "mill.org").write_text(f"* Mill\n\n{text}\n\n#+BEGIN_SRC\nrun()")
    done = generate("out", "--filters", "long_answer", "--workers", 1, source=tmp_path / "mill.org")
    assert done.result["left_out"] == {"code": 1}
    pairs = rows_of(tmp_path / "out", "pairs")
    assert {pair["context"] for pair in pairs} == {f"Mill\n{text}"}
    assert max(len(pair["answers"]["text"][0].split()) for pair in pairs) <= 3
    cli("export", tmp_path / "out", "--format", "jsonl", "--output", tmp_path / "cards.txt")
    assert (tmp_path / "cards.txt").read_text().count("\nA: ") == len(pairs)
