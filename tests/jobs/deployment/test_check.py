import shlex

import pytest

from jobs.deployment import models
from qgcore.pairs.generation import pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.pivot import metadata
from qgcore.storage import files, hub


@pytest.fixture
def in_a_bucket(gcs_bucket, monthly, tiny_generator):
    for name in (metadata.METADATA, metadata.WEIGHTS, metadata.BACKBONE_PATH):
        files.write_bytes(f"{gcs_bucket}/model/{name}", files.read_bytes(f"{tiny_generator}/{name}"))
    return monthly.replace('"out"', f'"{gcs_bucket}/out"').replace(tiny_generator, f"{gcs_bucket}/model")


def test_a_sound_config_passes_and_nothing_is_left(cli, config, in_a_bucket, gcs_bucket):
    before = files.walk(gcs_bucket, hidden=True)
    passed = cli("dataflow", "check", config(in_a_bucket)).result["passed"]
    assert passed["job"] == "it would build gs://bucket/out/20260101 from 2 files in 2 splits"
    assert shlex.split(passed["models"].partition("with: ")[2])[-3:] == ["--tag", "registry.example/pivotqa:1", "."]
    assert files.walk(gcs_bucket, hidden=True) == before


def test_every_fault_is_named_at_once(cli, config, in_a_bucket, monkeypatch):
    def refuse(path, **_):
        raise OSError(f"Forbidden: {path}")

    monkeypatch.setattr(files.locate("gs://bucket")[0], "rm_file", refuse)
    failed = cli("dataflow", "check", config(in_a_bucket.replace("/model", "/modle").replace("testwiki", "nowiki")))
    assert failed.status == 2
    for fault in ("out/.check-", "staging/.check-", "was refused", "modle: is no question generator", "nowiki"):
        assert fault in failed.log


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [("test-project", "12345", "Beam refuses"), ("beams = 1", "beams = 2", "holds another run")],
)
def test_what_the_launcher_would_refuse_is_refused(cli, config, in_a_bucket, old, new, fault):
    from jobs.run.config import read_config
    from jobs.run.schedule import job_of
    from qgcore.build.claim import claim

    path = config(in_a_bucket)
    claim(job_of(read_config(str(path))), 0, overwrite=False)
    path.write_text(path.read_text().replace(old, new))
    failed = cli("dataflow", "check", path)
    assert (failed.status, fault in failed.error) == (2, True)


def test_a_contact_that_only_this_machine_has_does_not_pass(cli, config, in_a_bucket, dump_site, monkeypatch):
    dump_site.strict = True
    monkeypatch.setenv("PIVOTQA_CONTACT", "me@example.org")
    assert "schedule.contact" in cli("dataflow", "check", config(in_a_bucket)).error
    assert cli("dataflow", "check", config(f'{in_a_bucket}\ncontact = "me@example.org"')).status == 0


@pytest.fixture
def any_hub_model(monkeypatch):
    monkeypatch.setattr(hub.hf, "hf_hub_download", lambda *_, **__: "/cache/newest/config.json")


def test_the_image_is_given_each_hub_model_as_the_launcher_will_ask_for_it(any_hub_model):
    settings = GenerateSettings(tagger="a/tagger", reader="a/reader@v2")
    backbone = metadata.read_metadata(metadata.folder_of("shipped")).backbone
    names = models.names_for(settings, pin_models(settings))
    assert names == [f"{backbone.name}@{backbone.revision}", "a/tagger", "a/reader@v2"]


def test_a_shipped_generators_name_stands_for_its_backbone(any_hub_model, tiny_generator, tiny_t5, monkeypatch):
    folder_of = metadata.folder_of
    monkeypatch.setattr(metadata, "folder_of", lambda name: tiny_generator if name == "large" else folder_of(name))
    added = set(models.image_models(["large", "a/tagger"])) - set(models.image_models([]))
    assert {model.name for model in added} == {tiny_t5, "a/tagger"}
