"""Reading the label files, whose rows name their paragraphs by id."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgcore.corpus.shard_files import table_rows
from qgcore.errors import InputError
from qgcore.storage import text_files

Row = dict[str, Any]


def read(name: str) -> list[Row]:
    """Read one of the files beside this one, such as "pairs-fit"."""
    return [row for _, row in text_files.read_json_lines(str(Path(__file__).with_name(f"{name}.jsonl.xz")))]


def with_paragraphs(rows: list[Row], folders: Iterable[str]) -> list[Row]:
    """Give each row that lacks its `text` that and the `title`, from some folders of `pivotqa extract`."""
    paragraphs = {row["id"]: row for folder in folders for row in table_rows(folder, "paragraphs")}
    lacking = [row["source"] for row in rows if "text" not in row and row["paragraph_id"] not in paragraphs]
    if lacking:
        sources = ", ".join(sorted(set(lacking)))
        raise InputError(f"{len(lacking):,} rows have no paragraph, from {sources}; labels/README.md lists the texts")
    return [
        row if "text" in row else {key: paragraphs[row["paragraph_id"]][key] for key in ("title", "text")} | row
        for row in rows
    ]
