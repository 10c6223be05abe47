import json

import pytest

LOCK = "The upper lock was rebuilt in stone after the flood of 1902."
CAFE = "The keeper’s café opened in 1921 beside the lock."


@pytest.fixture
def folder(tmp_path):
    def write(contents):
        for name, content in contents.items():
            (tmp_path / "docs" / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / "docs" / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "docs"

    return write


@pytest.fixture
def extract(cli, tmp_path):
    return lambda source, *options: cli("extract", source, "--output", tmp_path / "out", "--workers", 1, *options)


def test_a_folder_of_documents_gives_pairs_that_join_back_to_their_files(generate, texts, folder, tmp_path, rows_of):
    names = {"a/notes.txt": texts[0], "b/notes.md": texts[1], ".git/notes.txt": texts[2], "b/empty.html": ""}
    result = generate("out", "--filters", "none", "--workers", 1, source=folder(names)).result
    assert result["pages"] == {"document": 2, "empty": 1}
    assert {(row["document_id"], row["context"]) for row in rows_of(tmp_path / "out", "pairs")} == {
        *list(names.items())[:2]
    }


def test_every_file_of_a_folder_is_read_or_counted_and_named(extract, folder, tmp_path, rows_of):
    pictures = {f"img/{number}.png": "" for number in range(30)}
    bad = {"cut.pdf": "%PDF", "quote.csv": 'text\nA row before the fault.\n"Open\n', "old.odt": ""}
    docs = folder({"a.rst": f"Locks\n=====\n\n{LOCK}", "b.csv": "text\nA row.", "c.txt": CAFE, **pictures, **bad})
    (tmp_path / "far").mkdir()
    (tmp_path / "far/d.mdx").write_text(f"# Weirs\n{LOCK}")
    (docs / "linked").symlink_to(tmp_path / "far")
    (docs / "gone").symlink_to("nowhere")
    result = extract(docs).result
    assert result["pages"] == {"document": 3, "not_text": 30, "other_format": 1, "unreadable": 3}
    found = {row["document_id"]: row["text"] for row in rows_of(tmp_path / "out", "paragraphs")}
    assert found == {"a.rst": f"Locks\n{LOCK}", "b.csv:2": "A row.", "c.txt": CAFE, "linked/d.mdx": f"Weirs\n{LOCK}"}
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert all(
        f"'{docs.name}/{name}" in str(manifest["examples"]).replace('"', "'") for name in [*pictures, *bad, "gone"]
    )
    assert len(manifest["inputs"]) == 6
    assert extract(folder({"img/new.png": ""})).result == result
    assert "passage_words was 120 and is now 0" in extract(docs, "--passage-words", 0).error


def test_a_file_that_fails_in_reading_is_named_on_the_console(extract, folder):
    docs = folder({"a.md": LOCK, "b.md": CAFE, "cut.pdf": "%PDF"})
    done = extract(docs)
    assert (done.status, f"{docs.name}/cut.pdf" in done.log.partition("1 files could not be read")[2]) == (0, True)


def test_a_mostly_unread_folder_is_an_error_unless_partial_is_allowed(extract, folder):
    docs = folder({"a.md": LOCK, "b.adoc": LOCK, "c.adoc": LOCK})
    failed = extract(docs)
    assert (failed.status, "2 of its 3 documents and tables cannot be read" in failed.error) == (2, True)
    assert extract(docs, "--allow-partial").result["paragraphs"] == {"kept": 1}


def test_the_error_names_encoding_which_then_reads_every_text_file(extract, folder, tmp_path, rows_of):
    rows = {"a.csv": f"Text\n{CAFE} A", "b.jsonl": f'{{"text": "{CAFE} B"}}', "c.json": f'[{{"text": "{CAFE} C"}}]'}
    texts = {name: text.encode("cp1252") for name, text in (rows | {"price-index.txt": CAFE}).items()}
    docs = folder(texts | {"page.html": f"<p>{CAFE} It shut.</p>"})
    assert "--encoding" in extract(docs).error
    assert "such as cp1252" in extract(docs, "--encoding", "ansi-ish").error
    assert extract(docs, "--encoding", "windows-1252").result["paragraphs"] == {"kept": 5}
    assert all(row["text"].startswith(CAFE) for row in rows_of(tmp_path / "out", "paragraphs"))


def test_limits_and_exclusions_see_through_a_merged_passage(extract, folder, questions, sample):
    gates = "\n\n".join(f"Gate {number} was hung in oak by the canal company." for number in range(90))
    docs = folder({"a.md": f"# A title of many words\nShort one.\n## B\n{gates}\n\n{questions[0].context}"})
    result = extract(docs, "--passage-words", 2000, "--exclude", sample / "train.json").result
    assert result["paragraphs"] == {"kept": 0, "too_short": 1, "excluded_text": 1}
    assert "too_long" not in extract(docs, "--max-words", 100, "--overwrite").result["paragraphs"]


def test_previous_says_which_size_of_passage_it_needs(generate, folder, tmp_path):
    docs, options = folder({"a.md": f"# Locks\n{LOCK}\n\n{CAFE}"}), ("--filters", "none", "--workers", 1)
    generate("first", *options, "--passage-words", 0, source=docs)
    options += ("--previous", tmp_path / "first", "--max-new-paragraphs", 0)
    assert "without --passage-words 0" in generate("merged", *options, source=docs).log
    assert generate("same", *options, "--passage-words", 0, source=docs).result["reuse"]["reused"] == 2
