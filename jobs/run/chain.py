"""The whole chain: a corpus, its report, and a transfer experiment on it."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jobs.planning.corpus import CorpusPlan, Machines
from jobs.run.config import BUILT, RunConfig
from jobs.run.corpus import build_with_report
from jobs.run.schedule import job_of
from qgcore.build.settings import LaunchSettings
from qgcore.corpus.manifest import MANIFEST, REPORT
from qgcore.errors import InputError
from qgcore.stages import Stage
from qgcore.storage import files

if TYPE_CHECKING:
    from jobs.transfer.experiment import ExperimentRun

_SHOWN_COUNTS = ("pages", "paragraphs", "reuse", "pairs")


class Chain:
    """One call of a config. Creating it checks every file and model, before any work starts.

    With `timed`, its plan is measured. `machines` are those that build the corpus, if not this one.
    """

    def __init__(
        self, config: RunConfig, launch: LaunchSettings, *, timed: bool = False, machines: Machines | None = None
    ) -> None:
        self._launch = launch
        self._timed = timed
        self._job = job_of(config, overwrite=launch.overwrite)
        self.corpus = CorpusPlan(self._job, launch, timed=timed, machines=machines)
        self._experiment: ExperimentRun | None = None
        self._corpus_version: str | None = None  # of the manifest, once the experiment has read the corpus
        if config.experiment:
            from jobs.transfer import experiment, inputs  # these load torch

            corpora = config.experiment.corpora
            settings = replace(config.experiment, corpora=corpora | {BUILT: self._job.output})
            data = inputs.ExperimentInputs(settings, dry_run=timed)
            assert self._job.generation
            data.require_unseen_by_teacher(self._job.generation.scorers.get("teacher"))
            self._experiment = experiment.ExperimentRun(data, config.output, timed=timed, overwrite=launch.overwrite)
            for name in corpora:
                if name != BUILT:
                    data.add_corpus(name)
            if self.corpus.is_built:
                with suppress(InputError):  # the job may yet repair it, or refuse it in better words
                    self._add_corpus()

    def run(self) -> dict[str, Any]:
        """Run the stages that are not finished."""
        summary = build_with_report(self._job, self._launch)
        counts = {group: summary[group] for group in _SHOWN_COUNTS if group in summary}
        paths = {"corpus": self._job.output, "corpus_report": f"{self._job.output}/{REPORT}"}
        if not self._experiment:
            return {"counts": counts, "outputs": paths}
        self._add_corpus()
        result = self._experiment.run()
        return {"counts": counts, **result, "outputs": paths | result["outputs"]}

    def stages(self) -> list[Stage]:
        """List the work that is left. Until the corpus is built, its estimate stands in for it."""
        if not self._experiment:
            return self.corpus.stages()
        if self._corpus_version:
            return self._experiment.stages()
        self._experiment.inputs.foresee_corpus(BUILT, self.corpus)
        with suppress(*([] if self._timed else [InputError])):  # no grid is refused on a guess
            return self.corpus.stages() + self._experiment.stages()
        return self.corpus.stages()

    def figures(self) -> dict[str, Any]:
        """Describe the corpus and the cells for a dry run."""
        return self.corpus.figures() | (self._experiment.figures() if self._experiment else {})

    def _add_corpus(self) -> None:
        """Have the experiment read the corpus, unless it has read this very one."""
        version = files.file_version(f"{self._job.output}/{MANIFEST}")
        if self._experiment and version != self._corpus_version:
            self._experiment.inputs.add_corpus(BUILT)
            self._corpus_version = version
