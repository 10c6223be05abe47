import pytest

from qgcore.errors import InputError
from qgcore.inputs.documents import read_paragraphs
from qgcore.tally import Tally

FIRST, SECOND = "The mill was built in 1802 by Ann & Bo.", "It closed in 1902."
FORMS = {
    "a.txt": "\ufeffThe Mill\r\n========\r\n\r\nThe mill was built\r\nin 1802 by Ann & Bo.\r\n \r\n"
    "Later years\r\n\r\nIt closed in 1902.",
    "a.md": "# The Mill\nThe *mill* was [built](http://a.example)\nin 1802 by Ann & Bo.\n## Later years\n"
    "```\ncode here.\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n- It closed in `1902`.\n",
    "b.MD": "---\ntitle: 'The Mill'\n---\n\nThe mill was built in 1802 by Ann &amp; Bo.\n\n"
    "Later years\n---\nIt closed in 1902.",
    "a.html": "<html><head><title>The Mill</title><style>p {}</style></head><body><nav><p>Home</nav><H1>The Mill</H1>"
    "<p>The m<b>ill</b> was built<br>in 1802 by Ann &amp; Bo.<sup>[1]</sup><script>a<b</script><h2>Later years</h2>"
    "<table><tr><td><p>Cell.</table><div>It closed in&nbsp;1902.</div></body></html>",
}


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return list(read_paragraphs(str(tmp_path / name), name, Tally()))


@pytest.mark.parametrize("name", FORMS)
def test_each_format_gives_the_same_paragraphs(tmp_path, name):
    found = [(p.title, p.section, p.text, p.position, p.document_id) for p in read(tmp_path, name, FORMS[name])]
    assert found == [("The Mill", "", FIRST, 0, name), ("The Mill", "Later years", SECOND, 1, name)]


def test_long_lines_with_no_blank_line_between_them_are_paragraphs(tmp_path):
    line = " ".join([FIRST] * 6)
    found = read(tmp_path, "notes.txt", f"{line}\nLater years\n{line}\n")
    assert [(p.title, p.section, p.text) for p in found] == [("notes", "", line), ("notes", "Later years", line)]


def test_a_short_last_line_with_no_stop_is_not_lost_as_a_heading(tmp_path):
    last = "It closed in 1901 after a fire"
    assert [p.text for p in read(tmp_path, "notes.txt", f"The Mill\n\n{FIRST}\n\n{last}\n")] == [FIRST, last]


def test_two_line_breaks_part_paragraphs_and_a_superscript_keeps_its_value(tmp_path):
    assert [p.text for p in read(tmp_path, "a.htm", "It is 10<sup>6</sup> m.<br>\n<br/>So.")] == [
        "It is 10^6 m.",
        "So.",
    ]


def test_a_folder_of_documents_gives_pairs_that_join_back_to_their_files(generate, texts, tmp_path, rows_of):
    names = {"a/notes.txt": texts[0], "b/notes.md": texts[1], ".git/notes.txt": texts[2], "b/empty.html": ""}
    for name, text in names.items():
        (tmp_path / "docs" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "docs" / name).write_text(text)
    result = generate("out", "--filters", "none", "--workers", 1, source=tmp_path / "docs").result
    assert result["pages"] == {"document": 2, "empty": 1}
    assert {(row["document_id"], row["context"]) for row in rows_of(tmp_path / "out", "pairs")} == {
        *list(names.items())[:2]
    }


@pytest.mark.parametrize("opening", ["<a ", "<!-- a> "])
def test_a_flood_of_unclosed_html_is_text(tmp_path, opening):
    (tmp_path / "a.html").write_text(f"<p>This stays.<p>{opening * 50_000}")
    found = read_paragraphs(str(tmp_path / "a.html"), "a", Tally())
    assert [paragraph.text for paragraph in found] == ["This stays.", (opening * 50_000).strip()]


def test_html_that_the_parser_gives_up_on_is_refused_by_name(tmp_path):
    (tmp_path / "a.html").write_text(f"<p>One &#{'9' * 5000}; two.</p>")
    with pytest.raises(InputError, match=r"a\.html: its HTML cannot be parsed"):
        list(read_paragraphs(str(tmp_path / "a.html"), "a", Tally()))


def test_a_comment_may_close_with_a_space(tmp_path):
    (tmp_path / "a.html").write_text("<p>One <!-- a note -- >two.</p>")
    assert [p.text for p in read_paragraphs(str(tmp_path / "a.html"), "a", Tally())] == ["One two."]
