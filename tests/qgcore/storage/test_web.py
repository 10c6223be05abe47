import logging
import os

import pytest

from qgcore.errors import InputError, StoreError
from qgcore.storage import files, web


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("faults", [[429], [500, 503], ["drop"], ["cut"], ["cut", 502, "cut"]])
def test_a_passing_failure_costs_no_byte_even_on_the_first_request(server, faults, ranges):
    server.faults, server.ranges = list(faults), ranges
    assert (files.read_bytes(f"{server.url}/a file"), server.faults) == (server.body, [])


@pytest.mark.parametrize(
    ("fault", "named"),
    [(403, r"refused \(HTTP 403"), (429, "HTTP 429; 4 tries"), (503, "HTTP 503"), ("drop", "disconnected")],
)
@pytest.mark.parametrize("look", [files.exists, files.expand, web.read_page])
def test_a_lasting_failure_is_named_and_is_no_missing_file(server, fault, named, look):
    server.faults = [fault] * 4
    with pytest.raises(StoreError, match=named):
        look(f"{server.url}/dump.xml")


def test_only_the_servers_word_proves_absence(server):
    server.faults = [503, 404]
    assert not files.exists(f"{server.url}/dump.xml")


def test_a_range_is_read_where_the_server_allows_it(server):
    assert files.read_bytes(f"{server.url}/a", 300, 310) == server.body[300:310]
    assert server.asked[-1]["User-Agent"].startswith("pivotqa/")
    server.ranges = False
    with files.open_bytes(f"{server.url}/a") as file:
        assert not file.seekable()


@pytest.mark.parametrize("ranges", [True, False])
def test_the_halves_of_two_versions_are_never_joined(server, ranges):
    server.faults, server.ranges = ["cut"], ranges
    with files.open_bytes(f"{server.url}/a") as file:
        server.headers = {"ETag": '"2"'}
        with pytest.raises(StoreError, match="changed on its server"):
            file.read()


def test_a_range_that_keeps_breaking_off_goes_on_from_where_it_was(server):
    server.faults = ["cut"] * 9
    assert files.read_bytes(f"{server.url}/a") == server.body
    assert server.asked[2]["Range"] == f"bytes={len(server.body) // 2}-{len(server.body) - 1}"


@pytest.fixture
def contact(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ | {web.CONTACT: "me@example.org"})
    return "me@example.org"


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [
        ("https://dumps.wikimedia.org/enwiki/", True),
        ("https://en.wikipedia.org/wiki/Mill", True),
        ("https://notwikimedia.org/", False),
        ("https://wikimedia.org.example.org/", False),
        ("https://dumps.wikimedia.org@example.org/", False),
    ],
)
def test_only_wikimedias_hosts_are_told_the_contact(contact, url, is_sent):
    assert (contact in web.user_agent(url)) == is_sent


def test_the_mirrors_contact_and_login_do_not_follow_a_redirect(server, other_server, contact):
    web.set_contact("", mirror=f"{server.url}/dumps")
    server.redirects["/a"] = f"{other_server.url}/a"
    assert files.read_bytes(f"{server.url}/a".replace("://", "://me:pw@")) == other_server.body
    assert all(contact in asked["User-Agent"] and asked["Authorization"] == "Basic bWU6cHc=" for asked in server.asked)
    assert not any(contact in asked["User-Agent"] or asked["Authorization"] for asked in other_server.asked)


def test_no_secret_reaches_an_error_or_a_log(server, caplog):
    server.faults = [503] * 4
    with caplog.at_level(logging.DEBUG), pytest.raises(StoreError) as failure:
        files.exists(f"{server.url}/a?sig=SECRET".replace("://", "://me:SECRET@"))
    assert "HTTP Request" in caplog.text
    assert "SECRET" not in caplog.text + str(failure.value)


def test_an_invalid_address_is_bad_input():
    with pytest.raises(InputError, match="is not a valid address"):
        files.exists("http://127.0.0.1:port/a")


def test_a_file_without_a_validator_is_known_by_its_content(server):
    assert files.checksum(server.url) is None
    server.headers = {}
    before = files.checksum(server.url)
    server.body = server.body[::-1]
    assert files.checksum(server.url) != before


def test_a_query_tells_files_apart_unless_it_is_a_signature(server):
    assert files.checksum(f"{server.url}/a?v=1") != files.checksum(f"{server.url}/a?v=2")
    assert files.checksum(f"{server.url}/a?expires=1&sig=x") == files.checksum(f"{server.url}/a?expires=2&sig=y")
