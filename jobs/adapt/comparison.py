"""The adapted reader beside the starting one, its control and its teacher, on the user's test questions."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from qgcore.datasets.squad import Question, has_unanswerable, subset
from qgcore.metrics.answers import MEASURES, question_scores
from qgcore.metrics.bootstrap import Bootstrap, named
from qgcore.progress import log
from qgcore.reader.prediction import answer_all, load_reader
from qgcore.runtime.devices import Hardware
from qgcore.storage import files, formats, hub, text_files

FORMAT_VERSION = 1  # of the stored answers and results
START, ADAPTED, GOLD_ALONE, TEACHER = "starting_reader", "adapted_reader", "gold_alone", "teacher"

_TEACHER_QUESTIONS = 500  # it is the slowest, and is there only for scale
_CONTROLS = {START: (), GOLD_ALONE: (START,), TEACHER: (START,), ADAPTED: (START, GOLD_ALONE)}


@dataclass(frozen=True)
class Comparison:
    questions: list[Question]
    hardware: Hardware
    folder: str  # keeps each reader's answers, so that none is scored twice

    def scores(self, models: dict[str, str]) -> dict[str, Any]:
        """By role. A gain is paired, on the questions that the role itself answered."""
        few = subset(self.questions, _TEACHER_QUESTIONS, seed=0)
        asked = {role: few if role == TEACHER else self.questions for role in models}
        found = {role: self._answers(role, hub.pin(model), asked[role]) for role, model in models.items()}
        rows = {}
        for role, questions in asked.items():
            bootstrap = Bootstrap([question.context for question in questions])
            controls = [control for control in _CONTROLS[role] if control in models]
            runs = {name: {0: self._scored(questions, found[name]["answers"])} for name in (role, *controls)}
            rows[role] = {
                **named(MEASURES, bootstrap.mean(runs[role])),
                "gain_over": {name: named(MEASURES, bootstrap.gain(runs[role], runs[name])) for name in controls},
                "questions": len(questions),
                "questions_a_second": round(len(questions) / found[role]["seconds"], 1),
            }
        return rows

    def _scored(self, questions: list[Question], answers: dict[str, str]) -> np.ndarray:
        return 100 * np.array(question_scores(questions, answers, version2=has_unanswerable(self.questions)))

    def _answers(self, role: str, model: hub.ModelRef, questions: list[Question]) -> dict[str, Any]:
        version2 = has_unanswerable(self.questions)
        url = f"{self.folder}/{role}-{formats.digest([model.revision, questions, version2])}.json"
        if not files.exists(url):
            log.info("scoring: %s", role.replace("_", " "))
            reader, started = load_reader(model, self.hardware), time.perf_counter()
            answers = answer_all(reader, questions, version2)
            seconds = time.perf_counter() - started
            files.write_json(url, {"format_version": FORMAT_VERSION, "seconds": seconds, "answers": answers})
        return formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)


def verdict(gains: dict[str, Any]) -> str:
    """Of the adapted reader, in words. A gain counts only if its whole interval is above zero."""
    sentences = []
    for control, name in ((START, "the starting reader"), (GOLD_ALONE, "the gold questions alone")):
        if control in gains:
            f1 = gains[control]["f1"]
            word = "Better than" if f1["low"] > 0 else "Worse than" if f1["high"] < 0 else "No gain is shown over"
            sentences.append("{} {}: {mean:+.1f} F1 ({low:+.1f} to {high:+.1f}).".format(word, name, **f1))
    return " ".join(sentences)
