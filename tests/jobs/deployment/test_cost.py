import pytest
import torch


def test_a_schedule_is_estimated_from_the_mirror_for_the_configs_machines(cli, config, monthly, tmp_path):
    path = config(monthly, 'accelerator = ""\nmax_workers = 4\nmachine_type = "n2-standard-8"')
    told = cli("run", path, "--dry-run", "--price-per-hour", 3).result
    assert (told["paragraphs"], (tmp_path / "out").exists()) == (6, False)
    assert told["machine_hours"] == pytest.approx(sum(told["worker_hours"].values()) / 8)
    assert told["cost"] == pytest.approx(told["machine_hours"] * 3)
    assert told["hours"] == pytest.approx(sum(stage["hours"] for stage in told["stages"]))


def test_a_cpus_time_is_not_passed_off_as_the_gpus(cli, scheduled, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    told = cli("run", scheduled, "--dry-run")
    assert (told.result["cost"], "NOT the config's GPU" in told.result["basis"]) == (None, True)
    assert "this machine has none" in told.log


@pytest.mark.parametrize(
    "flags", [["--price-per-hour", 1], ["--dry-run", "--price", 1], ["--dry-run", "--price-per-hour=-1"]]
)
def test_a_price_that_would_go_unused_is_refused(cli, config, flags):
    failed = cli("run", config(), *flags)
    assert (failed.status, "price" in failed.error) == (2, True)
