"""The whole chain: a corpus, then a reader trained without it and with it, both scored."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from jobs.config import Experiment, RunConfig
from qgcore import files, hub
from qgcore.corpus.job import prepare
from qgcore.corpus.reading import read_manifest, read_pairs
from qgcore.evaluation.answers import read_test_set
from qgcore.progress import log
from qgcore.squad import read_questions

RESULTS_VERSION = 1


def run_chain(config: RunConfig, *, workers: int | None, overwrite: bool, beam_args: Sequence[str]) -> dict[str, Any]:
    """Every file and model is checked before any work starts. Finished stages are not done again."""
    output, experiment = files.absolute(config.output), config.experiment
    job = prepare(config.inputs, f"{output}/corpus", config.extraction, config.generation)
    basis = _check_experiment(experiment) if experiment else {}
    from pipelines.launch import build_corpus

    summary = build_corpus(job, workers=workers, overwrite=overwrite, beam_args=beam_args)
    outputs, scores = {"corpus": job.output}, {}
    if experiment:
        read_pairs(job.output)  # an empty corpus is refused before the first reader, not after it
        for arm, synthetic in (("gold", None), ("generated_then_gold", job.output)):
            outputs[arm] = f"{output}/readers/{arm}"
            scores[arm] = _arm(outputs[arm], experiment, synthetic, basis, config.generation.device)
    counts = {group: summary[group] for group in ("pages", "paragraphs", "pairs") if group in summary}
    result = {"counts": counts, "scores": scores, "outputs": outputs | {"results": f"{output}/results.json"}}
    files.write_json(f"{output}/results.json", {"format_version": RESULTS_VERSION, **result})
    return result


def _check_experiment(experiment: Experiment) -> dict[str, Any]:
    """What, besides the corpus, decides a reader's score."""
    base = hub.pin(experiment.settings.model)
    data = _digest([read_questions(experiment.gold), read_test_set(experiment.test)])
    from qgcore.reader.model import Reader

    Reader(base, trained=False)  # a model that exists may still be no reader
    return {"base": base.revision, "data": data, "test_limit": experiment.test_limit, **asdict(experiment.settings)}


def _arm(folder: str, experiment: Experiment, synthetic: str | None, basis: dict[str, Any], device: str) -> Any:
    from qgcore.reader.prediction import evaluate_reader
    from qgcore.reader.training import train_reader

    url, key = f"{folder}/scores.json", _digest([basis, synthetic and read_manifest(synthetic)["shards"]])
    if files.exists(url) and (stored := files.read_json(url)).get("key") == key:
        log.info("%s: is already trained and scored", folder)
        return stored["scores"]
    files.remove(url)
    train_reader(folder, experiment.settings, experiment.gold, synthetic, device)
    scores = evaluate_reader(folder, experiment.test, experiment.test_limit, f"{folder}/predictions.json", device)
    files.write_json(url, {"format_version": RESULTS_VERSION, "key": key, "scores": scores})
    return scores


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
