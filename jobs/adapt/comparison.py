"""Scoring the adapted reader beside the starting one, its control and its teacher, on the user's test questions."""

import time
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qgcore.datasets.squad import Question, has_unanswerable, subset
from qgcore.metrics.answers import MEASURES, question_scores, scoring_notes
from qgcore.metrics.bootstrap import Bootstrap, named
from qgcore.progress import log
from qgcore.reader.prediction import answer_all, load_reader
from qgcore.reader.settings import ReadingSettings
from qgcore.runtime.devices import Hardware
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1  # of the stored answers and results
START = "starting_reader"
ADAPTED = "adapted_reader"
GOLD_ALONE = "gold_alone"
TEACHER = "teacher"

_TEACHER_QUESTIONS = 500  # the teacher is the slowest, and is there only for scale
_CONTROLS = {START: (), GOLD_ALONE: (START,), TEACHER: (START,), ADAPTED: (START, GOLD_ALONE)}


@dataclass(frozen=True)
class Comparison:
    """A test set, and the folder that keeps each reader's answers to it, so that none is scored twice."""

    questions: list[Question]
    hardware: Hardware
    reading: ReadingSettings  # every reader is scored under the same limits
    folder: str

    def scores(self, records: dict[str, dict[str, Any]]) -> dict[str, Any]:
        """Score each role's record of answers. A gain is paired, on the questions that the role itself answered."""
        rows = {}
        for role in records:
            questions = asked_of(role, self.questions)
            bootstrap = Bootstrap([question.context for question in questions])
            controls = [control for control in _CONTROLS[role] if control in records]
            runs = {name: {0: self._score(questions, records[name]["answers"])} for name in (role, *controls)}
            rows[role] = {
                **named(MEASURES, bootstrap.mean(runs[role])),
                "gain_over": {name: named(MEASURES, bootstrap.gain(runs[role], runs[name])) for name in controls},
                "questions": len(questions),
                **scoring_notes(questions),
                "questions_a_second": round(len(questions) / records[role]["seconds"], 1),
            }
        return rows

    def _score(self, questions: list[Question], answers: dict[str, str]) -> np.ndarray:
        return 100 * np.array(question_scores(questions, answers, version2=has_unanswerable(self.questions)))

    def answer(self, role: str, model: hub.ModelRef) -> dict[str, Any]:
        """Return the stored record of a model's answers and their time, and make it first if there is none."""
        questions = asked_of(role, self.questions)
        version2 = has_unanswerable(self.questions)
        url = f"{self.folder}/{role}-{formats.digest([model.revision, questions, version2, asdict(self.reading)])}.json"
        if not files.exists(url):
            log.info("scoring: %s", role.replace("_", " "))
            reader = load_reader(model, self.hardware, self.reading)
            started = time.perf_counter()
            answers = answer_all(reader, questions, version2)
            seconds = time.perf_counter() - started
            files.write_json(url, {"format_version": FORMAT_VERSION, "seconds": seconds, "answers": answers})
        return formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)


def asked_of(role: str, questions: list[Question]) -> list[Question]:
    """Choose the test questions that a role answers."""
    return subset(questions, _TEACHER_QUESTIONS, seed=0) if role == TEACHER else questions


def verdict(gains: dict[str, Any]) -> str:
    """Put the adapted reader's gains into words. A gain counts only if its whole interval is above zero."""
    sentences = []
    for control, name in ((START, "the starting reader"), (GOLD_ALONE, "the gold questions alone")):
        if control in gains:
            f1 = gains[control]["f1"]
            finding = "Better than" if f1["low"] > 0 else "Worse than" if f1["high"] < 0 else "No gain is shown over"
            sentences.append(f"{finding} {name}: {f1['mean']:+.1f} F1 ({f1['low']:+.1f} to {f1['high']:+.1f}).")
    return " ".join(sentences)
