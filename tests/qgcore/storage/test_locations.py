import gzip

import pytest

from qgcore.redaction import redact, redact_link
from qgcore.storage import files, text_files
from qgcore.storage.locations import base_name, compression, suffix


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("https://me:pw@host/a.json?X-Sig=ab%2F&e=1.5: no such file", "https://host/a.json: no such file"),
        (
            "'http://me:p@ss@host:80/a?sig=x/y' and (s3://key:se/cret@bucket/b)",
            "'http://host:80/a' and (s3://bucket/b)",
        ),
        ('{"url":"http://host/my file.txt?sig=1","n":2}', '{"url":"http://host/my file.txt","n":2}'),
        ("http://host/a.csv?token, line 3", "http://host/a.csv, line 3"),
        ("http://host:8080/@me/a.txt", None),
        ("s3://bucket/part-?.json: is it there? Ask me@example.org", None),
        ("what?x=1 me:pw@host", None),
    ],
)
def test_a_url_within_a_text_loses_its_login_and_query(text, redacted):
    assert redact(text) == (redacted or text)


def test_a_signed_url_is_named_by_its_path():
    url = "https://me:pw@host/dev.JSON.gz?sig=a/b.c"
    assert (suffix(url), compression(url), base_name(url)) == (".json", "gzip", "dev.JSON.gz")


def test_a_signed_pattern_gives_signed_files(server):
    server.pages = {"/d/?sig=1": b'<a href="a.json.gz"> <a href="b.txt">', "/d/a.json.gz?sig=1": gzip.compress(b"[1]")}
    server.faults = [404]
    (url,) = files.expand(f"{server.url}/d/?.json.*?sig=1")
    assert text_files.read_json(url) == [1]


@pytest.mark.parametrize(
    ("link", "kept"),
    [
        ("https://me:pw@host/wiki?curid=12", "https://host/wiki?curid=12"),
        ("https://host/a.pdf?X-Amz-Date=1&X-Amz-Signature=ab", "https://host/a.pdf"),
    ],
)
def test_a_link_in_a_row_keeps_a_query_that_is_no_secret(link, kept):
    assert redact_link(link) == kept


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("/home/http:/ann:SECRET@example.test/a.txt?X-Amz-Signature=SECRET", "/home/http:/example.test/a.txt"),
        ("example.test/a.txt?sig=SECRET", "example.test/a.txt"),
        ("http://example.test/a.txt?name=my file&sig=SECRET", "http://example.test/a.txt file"),
    ],
)
def test_a_mistyped_url_shows_no_secret(typed, shown):
    assert redact(f"{typed}: no such file") == f"{shown}: no such file"
