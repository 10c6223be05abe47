from types import SimpleNamespace

from qgcore import progress
from qgcore.stages import Stage, peak_bytes


def stage(task, amount=100, unit_seconds=1.0, **rest):
    return Stage(task=task, name=task, amount=amount, unit="questions", unit_seconds=unit_seconds, **rest)


def test_the_peak_counts_what_is_kept_and_one_stages_working_room():
    stages = [
        stage("a", kept_bytes=10, working_bytes=25),
        stage("b", kept_bytes=10, working_bytes=25),
        stage("c", kept_bytes=-10),
        stage("d", kept_bytes=10, working_bytes=20),
    ]
    assert peak_bytes(stages) == 45


def test_the_time_left_corrects_later_guesses_by_the_rates_seen(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    stages = [stage("train", pace="training"), stage("answer", pace="answering"), stage("train more", pace="training")]
    stages.append(stage("ask a server"))
    reports = []
    with progress.following(lambda: stages), progress.listening(reports.append):
        for task, seconds in (("train", 120), ("answer", 30)):
            work = progress.Progress(task, "questions", 100)
            clock[0] += seconds
            work.advance(60)
    # Training takes twice its guess, and so is answering expected to, until it shows its own rate.
    assert [report.seconds_left for report in reports] == [400, 80 + 200 + 200 + 100, 500, 20 + 200 + 100]


def test_a_slow_first_moment_hardly_moves_the_later_stages(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    stages = [stage("first", 10, 0.1, pace="answering"), stage("second", 100_000, 0.1, pace="answering")]
    reports = []
    with progress.following(lambda: stages), progress.listening(reports.append):
        work = progress.Progress("first", "questions", 1000)
        clock[0] += 1
        work.advance(1)  # a tenth of the usual rate
    assert 10_000 < reports[-1].seconds_left < 12_000
