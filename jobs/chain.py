"""The whole chain: a corpus, then a reader trained without it and with it, both scored."""

from dataclasses import asdict
from functools import partial
from typing import Any

from jobs.config import Experiment, RunConfig
from jobs.pages.report import describe
from jobs.schedule import job_of
from qgcore import files, formats, hub
from qgcore.corpus.reading import REPORT, read_manifest, read_pairs
from qgcore.corpus.settings import Launch
from qgcore.evaluation.answers import read_test_set
from qgcore.progress import log
from qgcore.squad import read_questions

RESULTS_VERSION = 1


def run_chain(config: RunConfig, launch: Launch) -> dict[str, Any]:
    """Every file and model is checked before any work starts. Finished stages are not done again."""
    output, experiment = files.absolute(config.output), config.experiment
    job = job_of(config)
    basis = _check_experiment(experiment) if experiment else {}
    from pipelines.launch import build_corpus

    summary = build_corpus(job, partial(describe, gold=config.gold), launch)
    outputs, scores = {"corpus": job.output, "report": f"{job.output}/{REPORT}"}, {}
    if experiment:
        read_pairs(job.output)  # an empty corpus is refused before the first reader, not after it
        for arm, synthetic in (("gold", None), ("generated_then_gold", job.output)):
            outputs[arm] = f"{output}/readers/{arm}"
            scores[arm] = _arm(outputs[arm], experiment, synthetic, basis, config.generation.device)
    counts = {group: summary[group] for group in ("pages", "paragraphs", "reuse", "pairs") if group in summary}
    result = {"counts": counts, "scores": scores, "outputs": outputs | {"results": f"{output}/results.json"}}
    files.write_json(f"{output}/results.json", {"format_version": RESULTS_VERSION, **result})
    return result


def _check_experiment(experiment: Experiment) -> dict[str, Any]:
    """What, besides the corpus, decides a reader's score."""
    base = hub.pin(experiment.settings.model)
    data = formats.digest([read_questions(experiment.gold), read_test_set(experiment.test)])
    from qgcore.reader.model import Reader

    Reader(base, trained=False)  # a model that exists may still be no reader
    return {"base": base.revision, "data": data, "test_limit": experiment.test_limit, **asdict(experiment.settings)}


def _arm(folder: str, experiment: Experiment, synthetic: str | None, basis: dict[str, Any], device: str) -> Any:
    from qgcore.reader.prediction import evaluate_reader
    from qgcore.reader.training import train_reader

    url, key = f"{folder}/scores.json", formats.digest([basis, synthetic and read_manifest(synthetic)["shards"]])
    if files.exists(url) and (stored := files.read_json(url)).get("key") == key:
        log.info("%s: is already trained and scored", folder)
        return stored["scores"]
    files.remove(url)
    train_reader(folder, experiment.settings, experiment.gold, synthetic, device)
    scores = evaluate_reader(folder, experiment.test, experiment.test_limit, f"{folder}/predictions.json", device)
    files.write_json(url, {"format_version": RESULTS_VERSION, "key": key, "scores": scores})
    return scores
