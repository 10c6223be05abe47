"""The whole chain: a corpus, its report, and a transfer experiment on it."""

from dataclasses import replace
from typing import Any

from jobs.run.config import BUILT, RunConfig
from jobs.run.schedule import job_of
from qgcore.build.settings import LaunchSettings
from qgcore.corpus.manifest import REPORT


def run_chain(config: RunConfig, launch: LaunchSettings) -> dict[str, Any]:
    """Every file and model is checked before any work starts. Finished stages are not done again."""
    job, inputs = job_of(config, overwrite=launch.overwrite), None
    if experiment := config.experiment:
        from jobs.transfer.inputs import ExperimentInputs  # torch loads only for an experiment

        inputs = ExperimentInputs(replace(experiment, corpora=experiment.corpora | {BUILT: job.output}))
        for name in experiment.corpora.keys() - {BUILT}:
            inputs.add_corpus(name)
    from jobs.run.corpus import build_with_report

    summary = build_with_report(job, launch, config.gold)
    counts = {group: summary[group] for group in ("pages", "paragraphs", "reuse", "pairs") if group in summary}
    outputs = {"corpus": job.output, "corpus_report": f"{job.output}/{REPORT}"}
    if not inputs:
        return {"counts": counts, "outputs": outputs}
    from jobs.transfer.experiment import run_experiment

    found = run_experiment(inputs, config.output)
    return {"counts": counts, "scores": found["scores"], "outputs": outputs | found["outputs"]}
