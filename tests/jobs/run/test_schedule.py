import json
from datetime import UTC, date, datetime, timedelta

import pytest

from jobs.run.config import Schedule
from jobs.run.schedule import choose_dump
from qgcore.errors import PivotQAError
from qgcore.wiki.dump import mirror


@pytest.fixture
def launch(cli, dump_site, tiny_generator, tmp_path):
    def run(checks="", schedule=""):
        corpus = f'model = "{tiny_generator}"\nfilters = "none"\nbeams = 1\nper_paragraph = 1'
        schedule += f'\nwiki = "testwiki"\nmirror = "{dump_site.url}"'
        (tmp_path / "run.toml").write_text(
            f'output = "out"\n[corpus]\n{corpus}\n[schedule]\n{schedule}\n[checks]\n{checks}'
        )
        return cli("run", tmp_path / "run.toml", "--workers", 1)

    return run


@pytest.fixture
def latest(tmp_path):
    return lambda: json.loads((tmp_path / "out/latest.json").read_text())["corpus"]


def some(articles, start, stop):
    return dict(list(articles.items())[start:stop])


def test_each_launch_takes_the_newest_complete_dump_once_and_builds_on_the_last(launch, dump_site, articles, latest):
    dump_site.publish("20260101", some(articles, 0, 4))
    dump_site.publish("20260120", some(articles, 0, 5), status="in-progress")
    first = launch()  # it asks for each of the two files' size, and then for the file
    assert (first.result["counts"]["paragraphs"], latest(), len(dump_site.fetched)) == ({"kept": 8}, "20260101", 4)
    again = launch()
    assert (again.result, "is already finished" in again.log, len(dump_site.fetched)) == (first.result, True, 4)
    dump_site.publish("20260201", some(articles, 1, 6))
    assert (launch().result["counts"]["reuse"], latest()) == ({"reused": 6, "new": 4, "dropped": 2}, "20260201")


def test_a_copy_that_fails_its_checksum_is_never_kept_and_alone_is_fetched_again(launch, dump_site, articles, tmp_path):
    _, part = sorted(dump_site.publish("20260101", some(articles, 0, 4)).glob("*.bz2"))
    whole = part.read_bytes()
    part.write_bytes(whole[:-5])
    failed = launch()
    assert (failed.status, "does not match its published checksum" in failed.error) == (1, True)
    assert not (tmp_path / "out/dumps/20260101" / part.name).exists()
    part.write_bytes(whole)
    dump_site.fetched.clear()
    assert launch().status == 0
    assert {path.rpartition("/")[2] for path in dump_site.fetched} == {part.name}


@pytest.mark.parametrize("check", ["least_pairs = 7", "most_change = 0.2"])
def test_latest_moves_only_to_a_corpus_that_passes(launch, dump_site, articles, latest, check):
    dump_site.publish("20260101", some(articles, 0, 5))
    assert launch(check).status == 0
    dump_site.publish("20260201", some(articles, 0, 3))
    for failed in (launch(check), launch(check)):
        assert (failed.status, check.split()[0] in failed.error, latest()) == (1, True, "20260101")
    assert (launch("least_keep_rate = 0.5").status, latest()) == (0, "20260201")


def test_a_wiki_without_dumps_is_refused(launch):
    failed = launch()
    assert (failed.status, "lists no complete dump" in failed.error) == (2, True)


def test_the_latest_corpus_can_be_built_again_after_a_broken_overwrite(launch, dump_site, articles, tmp_path):
    dump_site.publish("20260101", some(articles, 0, 2))
    first = launch()
    (tmp_path / "out/20260101/manifest.json").unlink()
    assert launch().result["counts"] == first.result["counts"]


def test_reuse_carries_over_between_the_layouts_and_a_run_never_goes_back(
    launch, dump_site, articles, latest, tmp_path
):
    def run():
        done = launch(schedule='contact = "corpora@example.org"')
        assert done.status == 0, done.log
        return latest(), done.result["counts"].get("reuse", {}).get("reused", 0)

    dump_site.strict, pointer = True, tmp_path / "out/latest.json"
    dump_site.publish("20260120", some(articles, 0, 3))
    assert run() == ("20260120", 0)
    written = pointer.stat()
    for day in ("2026-01-01", "2026-01-20"):
        dump_site.export(day, some(articles, 0, 3))
        assert (run(), pointer.stat().st_ino, pointer.stat().st_mtime_ns) == (
            ("20260120", 0),
            written.st_ino,
            written.st_mtime_ns,
        )
    dump_site.export("2026-02-01", some(articles, 1, 4))
    assert run() == ("20260201", 4)
    inputs = json.loads((tmp_path / "out/20260201/manifest.json").read_text())["inputs"]
    assert [(found["url"].rpartition("-")[2], found["stamp"][:8]) for found in inputs] == [
        ("p1p9.xml.bz2", "SHA-256 "),
        ("p10p19.xml.bz2", "SHA-256 "),
    ]
    dump_site.publish("20260320", some(articles, 1, 5))
    assert run() == ("20260320", 6)


@pytest.fixture
def choose(dump_site, tmp_path):
    return lambda **settings: choose_dump(Schedule("testwiki", dump_site.url, **settings), str(tmp_path / "out"))


@pytest.mark.parametrize(
    ("multistream", "is_export"), [("20260101", True), ("20260201", True), ("20260301", True), ("20260320", False)]
)
def test_exports_are_preferred_until_they_miss_a_month(choose, dump_site, articles, multistream, is_export):
    dump_site.export("2026-02-01", some(articles, 0, 3))
    dump_site.publish(multistream, some(articles, 0, 3))
    assert choose().is_export == is_export


def test_an_export_counts_once_its_sums_and_its_files_are_there(choose, dump_site, articles):
    dump_site.export("2026-01-01", some(articles, 0, 3))
    next(dump_site.export("2026-02-01", some(articles, 0, 3)).glob("*.bz2")).unlink()
    dump_site.export("2026-03-01", some(articles, 0, 3), complete=False)
    assert choose().date == date(2026, 1, 1)


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days)


def test_a_dump_past_the_set_age_fails_unless_the_other_layout_has_a_newer(choose, dump_site, articles):
    dump_site.export(str(days_ago(40)), some(articles, 0, 3))
    assert choose(max_age_days=45).is_export
    with pytest.raises(PivotQAError, match=r"is 4\d days old, over max_age_days \(35\)"):
        choose(max_age_days=35)
    dump_site.publish(f"{days_ago(21):%Y%m%d}", some(articles, 0, 3))
    assert not choose(max_age_days=35).is_export


def test_with_no_set_age_wikimedias_own_site_fails_and_another_warns(launch, dump_site, articles, monkeypatch):
    dump_site.export(str(days_ago(90)), some(articles, 0, 3))
    warned = launch()
    assert (warned.status, "days old; set schedule.max_age_days" in warned.log) == (0, True)
    monkeypatch.setattr("jobs.run.schedule.MIRROR", dump_site.url)
    failed = launch()
    assert (failed.status, "over max_age_days (60)" in failed.error) == (1, True)


def test_the_contact_travels_with_a_file_to_its_worker(choose, dump_site, articles, tmp_path, monkeypatch):
    dump_site.strict = True
    source = dump_site.export("2026-01-01", some(articles, 0, 3)) / "testwiki-2026-01-01-p1p9.xml.bz2"
    file = choose(contact="corpora@example.org").files[0]
    monkeypatch.setenv("PIVOTQA_CONTACT", "")
    mirror.copy(file, str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_bytes() == source.read_bytes()


def test_the_default_checks_keep_latest_from_an_empty_or_collapsed_corpus(launch, dump_site, articles, latest):
    dump_site.publish("20260101", some(articles, 0, 6))
    assert "skips the most_change check" in launch().log
    dump_site.publish("20260201", dict.fromkeys(some(articles, 0, 3), "Too short."))
    assert "0 pairs is under least_pairs" in launch().error
    dump_site.publish("20260301", some(articles, 0, 3))
    assert "loses half or more" in launch().error
    assert latest() == "20260101"
