"""The whole chain: a corpus, its report, and a transfer experiment on it."""

from dataclasses import replace
from typing import Any

from jobs.run.config import BUILT, RunConfig
from jobs.run.corpus import build_with_report
from jobs.run.schedule import job_of
from qgcore.build.settings import LaunchSettings
from qgcore.corpus.manifest import REPORT

_SHOWN_COUNTS = ("pages", "paragraphs", "reuse", "pairs")


def run_chain(config: RunConfig, launch: LaunchSettings) -> dict[str, Any]:
    """Run the stages that are not finished. Every file and model is checked before any work starts."""
    job = job_of(config, overwrite=launch.overwrite)

    def build() -> dict[str, Any]:
        summary = build_with_report(job, launch)
        counts = {group: summary[group] for group in _SHOWN_COUNTS if group in summary}
        return {"counts": counts, "outputs": {"corpus": job.output, "corpus_report": f"{job.output}/{REPORT}"}}

    if not config.experiment:
        return build()
    from jobs.transfer.experiment import check_output, run_experiment  # these load torch
    from jobs.transfer.inputs import ExperimentInputs

    inputs = ExperimentInputs(replace(config.experiment, corpora=config.experiment.corpora | {BUILT: job.output}))
    check_output(inputs, config.output, overwrite=launch.overwrite)
    for name in config.experiment.corpora.keys() - {BUILT}:
        inputs.add_corpus(name)
    corpus = build()
    experiment = run_experiment(inputs, config.output, overwrite=launch.overwrite)
    return {
        "counts": corpus["counts"],
        "scores": experiment["scores"],
        "outputs": corpus["outputs"] | experiment["outputs"],
    }
