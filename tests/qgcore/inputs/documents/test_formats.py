import gzip
import io
import json
import zipfile

import pytest

from qgcore.errors import InputError
from qgcore.inputs.documents import formats, limits

FIRST, SECOND = "The mill was built in 1802 by Ann & Bo.", "It closed in 1902."


def word_file(*paragraphs):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = "".join(
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text.replace("&", "&amp;")}</w:t></w:r></w:p>'
        for style, text in paragraphs
    )
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="{style}"><w:name w:val="{style}"/></w:style>'
        for style, _ in paragraphs
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f"<w:document {namespace}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/styles.xml", f"<w:styles {namespace}>{styles}</w:styles>")
    return data.getvalue()


FORMS = {
    "a.txt": "\ufeffThe Mill\r\n========\r\n\r\nThe mill was built\r\nin 1802 by Ann & Bo.\r\n \r\n"
    "Later years\r\n\r\nIt closed in 1902.",
    "a.md": "# The Mill\nThe *mill* was [built](http://a.example)\nin 1802 by Ann & Bo.\n## Later years\n"
    "```\ncode here.\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n- It closed in `1902`.\n",
    "b.MD": "---\ntitle: 'The Mill'\n---\n\nThe mill was built in 1802 by Ann &amp; Bo.\n\n"
    "Later years\n---\nIt closed in 1902.",
    "a.mdx": "import Box from './box';\n\n# The Mill\n\n"
    f"<Box wide={{true}}>\n    {FIRST}\n</Box>\n\n## Later years\n{SECOND}",
    "a.rst": f".. _mill:\n\nThe Mill\n========\n\n{FIRST}\n\nLater years\n-----------\n\n.. note:: {SECOND}\n",
    "a.html": "<html><head><title>The Mill</title><style>p {}</style></head><body><nav><p>Home</nav><H1>The Mill</H1>"
    "<p>The m<b>ill</b> was built<br>in 1802 by Ann &amp; Bo.<sup>[1]</sup><script>a<b</script><h2>Later years</h2>"
    "<table><tr><td><p>Cell.</table><p>It closed in&nbsp;1902.</p></body></html>",
    "a.ipynb": json.dumps(
        {
            "cells": [
                {"cell_type": "markdown", "source": ["# The Mill\n", FIRST]},
                {"cell_type": "code", "source": "turn()", "outputs": [{"text": "The wheel has turned."}]},
                {"cell_type": "markdown", "source": f"## Later years\n{SECOND}"},
            ]
        }
    ),
    "a.docx": word_file(
        ("Title", "The Mill"),
        ("toc 1", "Later years 2"),
        ("Normal", FIRST),
        ("Heading 1", "Later years"),
        ("Normal", SECOND),
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_format_gives_the_same_paragraphs(read, name):
    found = [(p.title, p.section, p.text, p.position, p.document_id) for p in read(name, FORMS[name])]
    assert found == [("The Mill", "", FIRST, 0, name), ("The Mill", "Later years", SECOND, 1, name)]


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.rst", "a.html"])
def test_an_empty_document_is_counted_by_name(read, counters, name):
    assert read(name, "") == []
    assert counters.examples["pages/empty"][0].endswith(name)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.4 cut short", "cannot be parsed"),
        ("a.docx", b"no zip", "cannot be parsed"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "has a password, or is in Word's old format"),
        ("a.epub", word_file(), "lacks its part 'META-INF/container.xml'"),
        ("a.ipynb", "[]", "is JSON, but has no cells"),
        ("a.ipynb", "[" * 5000, "is nested too deep"),
        ("a.txt", FIRST.encode("utf-16-le"), "is not UTF-8"),
        ("a.html", "<div>" * 3000 + FIRST, "line 1: its HTML cannot be parsed"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_is_refused_by_name(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        read(name, content)


def test_a_document_past_its_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(formats, "MAX_CHARACTERS", 10)
    monkeypatch.setattr(limits, "MAX_MARKUP_BYTES", 10)
    for name in ("a.txt", "a.docx"):
        with pytest.raises(InputError, match="over 10 "):
            read(name, FORMS[name])


@pytest.mark.parametrize("name", ["a.md.gz", "a.html.gz"])
def test_a_small_compressed_file_may_not_unpack_to_a_huge_one(read, name):
    assert read(name, gzip.compress(FIRST.encode()))[0].text == FIRST
    with pytest.raises(InputError, match=f"{name}: has over 2,000,000 "):
        read(name, gzip.compress(b"a b" * 1_000_000))
