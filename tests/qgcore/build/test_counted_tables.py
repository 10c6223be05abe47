import os

from qgcore.inputs import row_spans


def test_a_table_is_counted_again_only_if_its_content_changes(cli, write_jsonl, rows_of, tmp_path, monkeypatch):
    monkeypatch.setattr(row_spans, "SPAN_BYTES", 500)
    table = write_jsonl({"text": f"This is row {number} of the table.", "title": "A"} for number in range(40))
    command = "extract", table, "--output", tmp_path / "out", "--workers", 1
    assert "counting its rows" in cli(*command).log
    rows = rows_of(tmp_path / "out", "paragraphs")

    again = cli(*command, "--overwrite")
    assert (again.status, "counting its rows" in again.log) == (0, False)
    assert rows_of(tmp_path / "out", "paragraphs") == rows

    before = table.stat()
    table.write_text(table.read_text().replace('"A"', '"B"', 1))
    os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "counting its rows" in cli(*command, "--overwrite").log
    assert [row["position"] for row in rows_of(tmp_path / "out", "paragraphs")] == [0, *range(39)]
