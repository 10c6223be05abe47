from types import SimpleNamespace

from qgcore import progress


def test_the_time_left_forgets_a_quick_start(monkeypatch):
    clock, lines = [0.0], []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(progress.log, "info", lambda form, *values, extra: lines.append(form % values))
    work = progress.Progress("generating", "paragraphs", 10_000)
    for count in [5000] + [10] * 40:
        clock[0] += 10
        work.advance(count)
    assert lines[0] == "generating: 5,000 of 10,000 paragraphs, 500.0/s, 10 s left"
    assert lines[-1] == "generating: 5,400 of 10,000 paragraphs, 1.0/s, 1 h 16 min left"
