import json
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from jobs.deployment import gcloud
from jobs.run.config import read_config
from qgcore.pivot import metadata
from qgcore.storage import text_files

ROOT = Path(__file__).parents[3]
IN_A_BUCKET = (
    'output = "gs://bucket/c"\n[corpus]\ninputs = "gs://bucket/dump.xml"\nfilters = ["quality", "standalone"]\n'
)


@pytest.mark.parametrize("action", ["template", "submit", "schedule"])
def test_a_dry_run_prints_exactly_what_is_sent(cli, config, tmp_path, monkeypatch, action):
    record = f"import json, sys; print(json.dumps(sys.argv[1:]), file=open({str(tmp_path / 'calls')!r}, 'a'))"
    (tmp_path / "gcloud").write_text(f"#!{sys.executable}\n{record}\n")
    (tmp_path / "gcloud").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    printed = cli("dataflow", action, config(), "--dry-run").result["would_send"].values()
    assert not (tmp_path / "calls").exists()
    assert cli("dataflow", action, config()).status == 0
    assert [shlex.split(line)[1:] for line in printed] == list(
        map(json.loads, (tmp_path / "calls").read_text().splitlines())
    )


def test_the_scheduler_launches_the_template_with_the_uploaded_config(cli, config):
    upload, create = map(shlex.split, cli("dataflow", "schedule", config(), "--dry-run").result["would_send"].values())
    (build,) = map(shlex.split, cli("dataflow", "template", config(), "--dry-run").result["would_send"].values())
    options = dict(word.split("=", 1) for word in create if "=" in word)
    launch = json.loads(options["--message-body"])["launchParameter"]
    assert options["--uri"].endswith("/v1b3/projects/test-project/locations/us-central1/flexTemplates:launch")
    assert (launch["containerSpecGcsPath"], launch["parameters"]) == (build[4], {"config": upload[4]})
    assert [parameter["name"] for parameter in text_files.read_json(gcloud.METADATA)["parameters"]] == ["config"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("exclude", "dev.json"),
        ("include", "titles.txt"),
        ("previous", "file:///corpus"),
        ("model", "my-generator"),
        ("gate", "my-gate"),
        ("tagger", "./my-tagger"),
        ("tagger", "in-the-working-folder"),
        ("reader", "~/my-reader"),
    ],
)
def test_a_path_that_workers_cannot_see_is_refused(cli, config, tmp_path, monkeypatch, key, value):
    (tmp_path / "work/in-the-working-folder").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    failed = cli("dataflow", "submit", config(f'{IN_A_BUCKET}{key} = "{value}"'), "--dry-run")
    assert (failed.status, f"{value} is on this machine" in failed.error) == (2, True)


@pytest.mark.parametrize(("host", "status"), [("localhost", 2), ("127.0.0.1", 2), ("writer.example", 0)])
def test_a_writers_server_must_be_one_that_workers_can_see(cli, config, host, status):
    url = config(f'{IN_A_BUCKET}writer_url = "http://{host}:8000/v1"\nmodel = "large"')
    assert cli("dataflow", "submit", url, "--dry-run").status == status


def test_a_key_reaches_the_workers_only_as_the_name_of_a_secret(cli, config, monkeypatch):
    monkeypatch.setenv("PIVOTQA_WRITER_KEY", "dummy-key")
    top = f'{IN_A_BUCKET}writer_url = "http://writer.example/v1"\nmodel = "large"\n'
    assert "does not reach the workers" in cli("dataflow", "submit", config(top), "--dry-run").log
    top += 'writer_key_secret = "projects/test/secrets/writer"\n'
    run = cli("dataflow", "submit", config(top), "--dry-run")
    assert (run.status, run.log, "dummy-key" in str(run.result)) == (0, "", False)
    assert (
        "prompt.txt is on this" in cli("dataflow", "submit", config(f'{top}prompt = "prompt.txt"'), "--dry-run").error
    )


def test_a_servers_model_is_no_path_though_a_folder_has_its_name(config, tmp_path):
    (tmp_path / "large").mkdir()
    url = config(f'{IN_A_BUCKET}writer_url = "http://127.0.0.1/v1"\nmodel = "large"')
    assert read_config(str(url)).generation.model == "large"


def test_every_shipped_generator_is_one_that_workers_have(cli, config, monkeypatch):
    monkeypatch.setitem(metadata.SHIPPED_FOLDERS, "base", metadata.folder_of("shipped"))
    assert cli("dataflow", "submit", config(f'{IN_A_BUCKET}model = "base"'), "--dry-run").status == 0


IN_A_COMPANY = """
network = "shared"
subnetwork = "regions/us-central1/subnetworks/batch"
private_ips = true
machine_type = "n2-standard-4"
initial_workers = 8
labels = { team = "search", cost-centre = "42" }
options = ["--dataflow_kms_key=a-key", "--experiments=use_network_tags=a;b"]
"""


def test_a_companys_settings_reach_both_kinds_of_launch(cli, config):
    from google.cloud.dataflow_v1beta3 import LaunchFlexTemplateRequest

    def words(action):
        return shlex.split(cli("dataflow", action, config(cloud=IN_A_COMPANY), "--dry-run").result["would_send"]["2"])

    assert set(words("submit")) >= {
        "--network=shared",
        "--subnetwork=regions/us-central1/subnetworks/batch",
        "--disable-public-ips",
        "--worker-machine-type=n2-standard-4",
        "--launcher-machine-type=e2-standard-8",
        "--num-workers=8",
        "--additional-user-labels=team=search,cost-centre=42",
        "--additional-experiments=use_network_tags=a;b",
    }
    (body,) = (word.partition("=")[2] for word in words("schedule") if word.startswith("--message-body="))
    sent = LaunchFlexTemplateRequest.from_json(body).launch_parameter.environment  # it refuses an unknown field
    assert (sent.network, sent.ip_configuration.name, sent.num_workers) == ("shared", "WORKER_IP_PRIVATE", 8)
    assert (sent.launcher_machine_type, sent.additional_user_labels["team"]) == ("e2-standard-8", "search")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('subnetwork = "batch"', "regions/REGION/subnetworks/NAME"),
        ('labels = { Team = "a" }', "small letters"),
        ("initial_workers = 17", "max_workers is 16"),
        ('options = ["--dataflow_kms_key", "a-key"]', '"--name=value"'),
        ('options = "--region=europe-west4"', "which the launch sets"),
        ('options = "--dataflow_kms=a-key"', "--dataflow_kms=a-key is an option of neither"),
    ],
)
def test_a_setting_that_would_fail_or_be_ignored_is_refused(cli, config, line, fault):
    failed = cli("dataflow", "submit", config(cloud=line), "--dry-run")
    assert (failed.status, fault in failed.error) == (2, True)


def test_shipped_and_hub_models_need_no_bucket(cli, config):
    named = 'model = "shipped"\ngate = "shipped"\ntagger = "dslim/bert-base-NER"'
    assert cli("dataflow", "submit", config(IN_A_BUCKET + named), "--dry-run").status == 0


def test_the_launcher_and_its_workers_run_from_the_wheel_alone(scheduled, tmp_path, cli):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "runs", "tests", "shared", "*-demo"))
    subprocess.run([sys.executable, "-m", "build", "-qwn", "-o", tmp_path, source], check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "installed", "zip")
    scheduled.write_text(scheduled.read_text() + 'accelerator = ""')
    # Without the site module, the checkout's editable install is out of reach.
    paths = [str(tmp_path / "installed"), *(path for path in sys.path if path.endswith("site-packages"))]
    (tmp_path / "python").write_text(f'#!/bin/sh\nPYTHONPATH={":".join(paths)} exec {sys.executable} -S "$@"\n')
    (tmp_path / "python").chmod(0o755)
    script = f"import sys; sys.executable = {str(tmp_path / 'python')!r}; from jobs.deployment.launcher import main"
    flags = (
        "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
        "--direct_running_mode=multi_processing",
    )
    command = [tmp_path / "python", "-c", f"{script}; main(sys.argv[1:])", "--config", scheduled, *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert cli("verify", tmp_path / "out/20260101").result["paragraphs"] == 6
    assert (tmp_path / "installed/jobs/deployment/metadata.json").exists()


def test_every_stage_of_the_image_is_for_dataflows_processors():
    assert set(re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)) == {
        "--platform=linux/amd64"
    }


def test_the_image_has_the_beam_that_the_constraints_pin():
    assert re.search(r"beam_python3\.11_sdk:(\S+)", (ROOT / "Dockerfile").read_text())[1] == version("apache-beam")
