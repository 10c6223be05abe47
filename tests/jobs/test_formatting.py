import pytest

from jobs.formatting import format_corpus, format_experiment, format_result, format_scores


def test_a_users_text_cannot_steer_the_terminal():
    assert format_result({"title\x1b": "a\x1b[2Jb\nc"}) == "title : a [2Jb c"


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (
            {"worker_hours": {"reading": 3.27576e-05, "generating": 26.5}},
            "worker_time:\n  reading: 0.12 s\n  generating: 26 h 30 min",
        ),
        ({"minutes": 2.5, "bytes": 12_345_678}, "time: 2 min 30 s\nsize: 12.3 MB"),
        ({"pairs": 1234567, "seed": 1234, "finished": False}, "pairs: 1,234,567\nseed: 1234\nfinished: no"),
        (
            {"rate": 3e-5, "f1": 0.87654, "speed": 1234.56, "loss": float("nan")},
            "rate: 0.00003\nf1: 0.877\nspeed: 1,235\nloss: nan",
        ),
        ({"questions_per_second": 12.345, "none": None, "zero": 0}, "questions_per_second: 12.3\nzero: 0"),
        ({"cells": [{"a": 1}, {"a": [0.5, "b"]}]}, "cells:\n  a: 1\n\n  a: 0.5; b"),
    ],
)
def test_numbers_have_units_and_few_digits(result, text):
    assert format_result(result) == text


def test_a_readers_scores_are_percentages():
    assert format_scores({"f1": 79.5312, "questions": 40}) == "f1: 79.5%\nquestions: 40"


def test_the_report_comes_last():
    assert format_corpus({"corpus": "c", "shards": 1}) == "corpus: c\nshards: 1\nreport: c/report.html"
    outputs = {"corpus_report": "a.html", "report": "b.html", "readers": "c"}
    assert format_experiment({"outputs": outputs}).endswith("corpus_report: a.html\n  readers: c\nreport: b.html")
    assert format_experiment({"outputs": {"corpus_report": "a.html", "corpus": "d"}}).endswith("d\nreport: a.html")
