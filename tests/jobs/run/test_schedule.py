import json

import pytest


@pytest.fixture
def launch(cli, dump_site, tiny_generator, tmp_path):
    def run(checks=""):
        corpus = f'model = "{tiny_generator}"\nfilters = "none"\nbeams = 1\nper_paragraph = 1'
        schedule = f'wiki = "testwiki"\nmirror = "{dump_site.url}"'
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
    first = launch()
    assert (first.result["counts"]["paragraphs"], latest(), len(dump_site.fetched)) == ({"kept": 8}, "20260101", 2)
    again = launch()
    assert (again.result, "is already finished" in again.log, len(dump_site.fetched)) == (first.result, True, 2)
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
    assert launch().status == 0
    assert sorted(path.endswith(part.name) for path in dump_site.fetched) == [False, True, True]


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
