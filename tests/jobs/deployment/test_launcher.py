"""The graph as Beam's DataflowRunner translates it. A dry run with valid locations contacts nothing."""

import logging

import pytest
import torch
from apache_beam.portability import common_urns
from apache_beam.runners.dataflow.internal import apiclient
from apache_beam.runners.portability.fn_api_runner import translations

from jobs.deployment import launcher
from qgcore.progress import log
from qgcore.runtime import devices

SERVICE_FLAGS = [
    "--runner=DataflowRunner",
    "--dry_run=true",
    "--no_auth",
    "--project=test-project",
    "--region=us-central1",
    "--job_name=given",
    "--temp_location=gs://bucket/temp",
    "--staging_location=gs://bucket/staging",
]
ACCELERATOR = common_urns.resource_hints.ACCELERATOR.urn
STEPS = {"TryGPU", "Copy", "Extract", "Select", "Reuse", "Read", "Generate", "Commit", "Assemble", "Manifest"}


def translated(config):
    return launcher.main(["--config", str(config), *SERVICE_FLAGS]).job


def requested(job):
    """The request's description of the workers."""
    return apiclient.Environment([], job.options, "8", "gs://bucket/pipeline.pb", job.proto_pipeline).proto


def hints_of(graph):
    return {name: place.resource_hints.get(ACCELERATOR, b"").decode() for name, place in graph.environments.items()}


def test_no_fusion_can_bring_a_cpu_step_onto_a_gpu_worker(scheduled, dump_site):
    job = translated(scheduled)
    graph, hints = job.proto_pipeline.components, hints_of(job.proto_pipeline.components)
    steps = [step for step in graph.transforms.values() if not step.subtransforms]
    makers = {made: step for step in steps for made in step.outputs.values()}

    def main_inputs(step):
        """A shuffle and a side input are written out whole, and so end a fused stage."""
        if step.spec.urn == common_urns.primitives.GROUP_BY_KEY.urn:
            return []
        return [makers[used] for used in step.inputs.values() if used not in translations.side_inputs(step).values()]

    edges = [{step.unique_name, maker.unique_name} for step in steps for maker in main_inputs(step)]
    fused = {step.unique_name for step in steps if hints.get(step.environment_id)}
    while joined := set().union(*(edge for edge in edges if edge & fused)) - fused:
        fused |= joined
    assert {name.split("/")[1] for name in fused} & STEPS == {"TryGPU", "Read", "Generate", "Commit"}
    assert not [name for name in fused if name.endswith("/List")]
    assert {step.unique_name.split("/")[1] for step in steps} >= STEPS
    assert all(b"registry.example/pivotqa:1" in place.payload for place in graph.environments.values())
    assert (job.proto.name, dump_site.fetched) == ("given", [])


def test_only_the_gpu_workers_are_asked_to_run_one_process(scheduled):
    job = translated(scheduled)
    hints, request = hints_of(job.proto_pipeline.components), requested(job)
    (pool,) = request.worker_pools
    images = pool.sdk_harness_container_images
    assert {bool(hints[one.environment_id]): one.use_single_core_per_container for one in images} == {
        True: False,
        False: True,
    }
    assert ("no_use_multiple_sdk_containers" in request.experiments, pool.num_threads_per_worker) == (False, 0)


@pytest.mark.parametrize(
    ("given", "driver"),
    [("", "latest"), (";install-nvidia-driver", "latest"), (";install-nvidia-driver:default", "default")],
)
def test_the_newest_driver_is_installed_unless_another_is_named(config, monthly, given, driver):
    job = translated(config(monthly, f'accelerator = "type:nvidia-tesla-t4;count:1{given}"'))
    hint = f"type:nvidia-tesla-t4;count:1;install-nvidia-driver:{driver}"
    assert set(hints_of(job.proto_pipeline.components).values()) == {"", hint}


def test_any_other_option_reaches_the_request(config, monthly):
    options = 'options = ["--dataflow_kms_key=a-key", "--disk_size_gb=80", "--experiments=use_network_tags=a;b"]'
    request = requested(translated(config(monthly, options)))
    assert (request.service_kms_key_name, request.worker_pools[0].disk_size_gb) == ("a-key", 80)
    assert "use_network_tags=a;b" in request.experiments


def test_the_launcher_says_that_earlier_questions_are_scored_anew(
    config, monthly, generate, tiny_reader, tmp_path, caplog, monkeypatch
):
    generate("old", "--filters", "none", "--beams", 1, "--workers", 1)
    scored = f'filters = ["round_trip"]\nreader = "{tiny_reader}"\nprevious = "old"'
    monkeypatch.setattr(log, "propagate", True)
    with caplog.at_level(logging.WARNING, log.name):  # the launcher sets up no logging, and this is Python's default
        translated(config(monthly.replace('filters = "none"', scored)))
    assert f"{tmp_path}/old: its questions are kept, and scored anew by the reader" in caplog.text


def test_an_old_driver_is_named_before_the_dump_is_copied(scheduled, dump_site, cli, tmp_path, monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.183.01  Sun May 12 2024\n")
    monkeypatch.setattr(devices, "DRIVER_FILE", tmp_path / "version")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", too_old)
    runner = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"
    with pytest.raises(Exception, match="cannot use a GPU"):
        launcher.main(["--config", str(scheduled), runner])
    failure = cli("status", tmp_path / "out/20260101").result["failure"]
    assert "CUDA 13.0 needs NVIDIA driver 580 or later, and this machine has driver 535.183.01" in failure
    assert dump_site.fetched == []


def test_once_the_gpu_has_answered_the_job_goes_on(config, monthly, cli, tmp_path, monkeypatch):
    from qgcore.runtime import devices

    on_cpu = devices.choose("cpu")
    monkeypatch.setattr(devices, "require_gpu", lambda: None)
    monkeypatch.setattr(devices, "choose", lambda *_, **__: on_cpu)
    runner = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"
    launcher.main(["--config", str(config(monthly)), runner])
    assert cli("verify", tmp_path / "out/20260101").result["paragraphs"] == 6
