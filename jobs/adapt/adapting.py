"""The steps of `adapt`: a corpus, a reader, and the comparison. Each finds its earlier work in the output folder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jobs.adapt.comparison import ADAPTED, FORMAT_VERSION, GOLD_ALONE, START, TEACHER, Comparison, asked_of, verdict
from jobs.adapt.settings import AdaptSettings
from jobs.planning.corpus import CorpusPlan
from jobs.planning.readers import ReaderPlan, ReaderSize, stand_in_for
from jobs.planning.records import recording
from jobs.results_file import RESULTS, read_own_results, write_results
from jobs.run.corpus import build_with_report
from qgcore.build.commit_log import CommitLog
from qgcore.build.job import prepare
from qgcore.build.settings import ExtractSettings, LaunchSettings, RunChecks
from qgcore.corpus.manifest import is_finished, read_manifest
from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.squad import Question, read_test_set, subset
from qgcore.reader.evaluation import shared_reading
from qgcore.reader.examples import InMemoryDataset, read_gold
from qgcore.reader.leakage import require_unseen
from qgcore.reader.model import Reader
from qgcore.reader.training import train_reader
from qgcore.runtime import devices
from qgcore.runtime.model_folder import READER
from qgcore.settings import select
from qgcore.stages import Stage
from qgcore.storage import files, hub, outputs

_UNMEASURED = "Not measured. Give --test some of people's questions about such text, to learn whether it gained."


class Adaptation:
    """One call of `adapt`. Creating it checks every file and model. With `timed`, its plan is measured."""

    def __init__(
        self, inputs: Sequence[str], output: str, settings: AdaptSettings, launch: LaunchSettings, *, timed: bool
    ) -> None:
        self._output = files.absolute(output)
        self._settings = settings
        self._launch = launch
        self._hardware = devices.choose(settings.device)
        self._gold = read_gold(settings.gold) if settings.gold else InMemoryDataset()
        self._test = _read_test(settings, self._gold)
        student, teacher = _check_models_and_paths(inputs, self._output, settings, self._test)
        self._earlier = read_own_results(self._output, "verdict", overwrite=launch.overwrite)

        extraction = select(ExtractSettings, settings)
        if settings.test:
            extraction = replace(extraction, exclude=(*extraction.exclude, settings.test))
        corpus = f"{self._output}/corpus"
        generation, self._training = settings.recipe(stores_labels=launch.overwrite or not _lacks_labels(corpus))
        job = prepare(inputs, corpus, extraction, generation, RunChecks(), overwrite=launch.overwrite)
        self.corpus = CorpusPlan(job, launch, timed=timed)
        self._student = ReaderPlan(student, self._training, self._hardware, timed=timed)
        self._teacher = ReaderPlan(teacher, self._training, self._hardware, timed=timed)
        self._done: set[str] = set()  # the folders that this call has trained, and the roles that it has scored

        self._models = {START: settings.model, ADAPTED: f"{self._output}/reader", TEACHER: settings.teacher}
        if self._test and settings.gold:
            self._models[GOLD_ALONE] = f"{self._output}/gold-alone"

    def run(self) -> dict[str, Any]:
        """Build the corpus, train the readers and compare them."""
        counts = build_with_report(self.corpus.job, self._launch)
        self.corpus.mark_built()
        reader = self._models[ADAPTED]
        self._train(reader, self.corpus.job.output)
        if GOLD_ALONE in self._models:
            self._train(self._models[GOLD_ALONE], None)

        result = {"reader": reader, "paragraphs": counts["paragraphs"]["kept"], "pairs": counts["pairs"]["kept"]}
        if counts["paragraphs"].get("bad_row"):
            result["skipped_bad_rows"] = counts["paragraphs"]["bad_row"]
        if self._test:
            reading = shared_reading(self._training, map(hub.pin, self._models.values()))
            comparison = Comparison(self._test, self._hardware, reading, f"{self._output}/answers")
            records = {}
            for role, model in self._models.items():
                records[role] = comparison.answer(role, hub.pin(model))
                self._done.add(role)
            result["max_answer_tokens"] = reading.max_answer_tokens
            result["scores"] = comparison.scores(records)
        result["verdict"] = verdict(result["scores"][ADAPTED]["gain_over"]) if self._test else _UNMEASURED

        earlier = self._earlier
        has_other_scores = earlier and "scores" in earlier and earlier["scores"] != result.get("scores")
        stored = {"format_version": FORMAT_VERSION, "hardware": str(self._hardware), **result}
        write_results(self._output, stored, earlier if has_other_scores else None)
        return result

    def stages(self) -> list[Stage]:
        """List the work that is left. Until the corpus is built, its estimate stands in for it."""
        stages = self.corpus.stages()
        gold = {"gold": (self._gold, len(self._gold))} if self._gold else {}
        if not self._is_trained(self._models[ADAPTED]):
            pairs = (stand_in_for(self.corpus), self.corpus.pairs())
            stages += self._student.whole_training({"synthetic": pairs} | gold, self._models[ADAPTED])
        if GOLD_ALONE in self._models and not self._is_trained(self._models[GOLD_ALONE]):
            stages += self._student.whole_training(gold, self._models[GOLD_ALONE], "the control")
        answered = [] if self._launch.overwrite else files.list_names(f"{self._output}/answers")
        for role in self._models if self._test else ():
            if role not in self._done and not any(name.startswith(f"{role}-") for name in answered):
                plan = self._teacher if role == TEACHER else self._student
                stages.append(plan.answering(f"scoring: {role.replace('_', ' ')}", asked_of(role, self._test)))
        return stages

    def _train(self, folder: str, corpus: str | None) -> None:
        settings = self._settings
        training = self._training if corpus else replace(self._training, teacher=None)
        with recording(folder):
            train_reader(folder, training, settings.gold, corpus, settings.device, overwrite=self._launch.overwrite)
        self._done.add(folder)

    def _is_trained(self, folder: str) -> bool:
        return folder in self._done or (not self._launch.overwrite and files.exists(f"{folder}/{READER.metadata}"))


def _lacks_labels(corpus: str) -> bool:
    """Tell whether a folder holds a corpus, finished or not, that was begun without a teacher."""
    record = CommitLog(corpus).read_run() or (read_manifest(corpus) if is_finished(corpus) else None)
    return record is not None and "teacher" not in record["recipe"].get("generation", {})


def _read_test(settings: AdaptSettings, gold: Sequence[Question]) -> list[Question]:
    """Read the sample of test questions, and refuse gold questions that would leak them."""
    if not settings.test:
        return []
    test = read_test_set(settings.test)
    if settings.gold:
        test_contexts = {settings.test: [question.context for question in test]}
        require_no_overlap((question.context for question in gold), test_contexts, settings.gold, "split by paragraph")
    return subset(test, settings.test_limit, seed=0)


def _check_models_and_paths(
    inputs: Sequence[str], output: str, settings: AdaptSettings, test: list[Question]
) -> list[ReaderSize]:
    """Refuse what cannot work, and return the sizes of the starting reader and of the teacher."""
    models = [hub.pin(settings.model), hub.pin(settings.teacher)]
    read = [*inputs, *settings.exclude, settings.gold, settings.test, *(model.name for model in models)]
    written = [f"{output}/{name}" for name in ("reader", "gold-alone", RESULTS)]
    outputs.require_distinct(filter(None, read), written)
    sizes = []
    for model in models:
        sizes.append(ReaderSize.of(Reader(model, trained=True)))
        if settings.test:
            require_unseen(model, {settings.test: [question.context for question in test]}, "test on other passages")
    return sizes
