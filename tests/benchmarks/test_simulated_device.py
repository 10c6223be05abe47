import pytest
import torch

from benchmarks import simulated_device
from benchmarks.simulated_device import SimulatedDevice

DEVICE = torch.device("cpu")  # where the models are


@pytest.mark.parametrize(
    ("work", "operations", "reads"),
    [
        (lambda _: torch.ones(3).add(1).tolist(), 0, 0),
        (lambda output: output.topk(2).values.add(1).tolist(), 2, 1),
        (lambda output: output.cpu().topk(2).values.add(1).tolist(), 0, 1),
        (lambda output: output.to("cpu", non_blocking=True).add(1), 0, 1),
        (lambda output: (output.cpu(), output.add(1)), 1, 1),
        (lambda output: torch.cat([torch.ones(3), output]).shape, 1, 0),
        (lambda _: float(torch.tensor([1, 2], device=DEVICE).sum()), 1, 1),
        (lambda _: torch.arange(3, device=DEVICE).add(1), 2, 0),
        (lambda _: ((own := torch.ones(3)).to(DEVICE).add(1), own.add(1)), 2, 0),
    ],
)
def test_only_operations_on_the_devices_tensors_are_the_devices(work, operations, reads):
    device = SimulatedDevice()
    output = device.run(lambda: {"logits": torch.ones(3)})["logits"]
    with device:
        work(output)
    assert (device.operations, device.reads) == (operations, reads)


def test_the_hosts_clock_stops_while_the_device_works(monkeypatch):
    spent = [1.0]
    monkeypatch.setattr(simulated_device.time, "process_time", lambda: sum(spent))
    device = SimulatedDevice()
    device.run(lambda: spent.append(100))
    spent.append(2)
    assert device.host_seconds() == 3
