from benchmarks import plan
from benchmarks.simulated_job import Simulation
from benchmarks.slow_store import Traffic


def test_the_simulated_job_balances_through_every_phase():
    result = plan.run(simulation=Simulation(paragraphs=1600, shard_size=16), request_seconds=0)
    steps = result["steps"]
    assert (result["shards"], steps["new_shard"]["one_of"], steps["reused_shard"]["one_of"]) == (99, 5, 94)
    assert steps["finish"]["requests"] > result["shards"] > steps["launch_when_finished"]["requests"]


def test_requests_that_overlap_are_waited_for_once(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr("time.perf_counter", iter([100, 101, 200]).__next__)
    traffic = Traffic(3)
    for _ in range(3):
        traffic.request()
    monkeypatch.undo()
    assert (traffic.requests, traffic.waiting_seconds) == (3, 3 + 1 + 3)
