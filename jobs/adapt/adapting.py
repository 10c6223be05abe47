"""The steps of `adapt`: a corpus, a reader, and the comparison. Each finds its earlier work in the output folder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jobs.adapt.comparison import ADAPTED, FORMAT_VERSION, GOLD_ALONE, START, TEACHER, Comparison, verdict
from jobs.adapt.settings import AdaptSettings
from jobs.results_file import RESULTS, read_own_results, write_results
from jobs.run.corpus import build_with_report
from qgcore.build.job import prepare
from qgcore.build.settings import ExtractSettings, LaunchSettings, RunChecks
from qgcore.datasets.overlap import require_no_overlap
from qgcore.datasets.squad import Question, read_test_set, subset
from qgcore.reader.evaluation import shared_reading
from qgcore.reader.examples import read_gold
from qgcore.reader.leakage import require_unseen
from qgcore.reader.model import Reader
from qgcore.reader.training import train_reader
from qgcore.runtime import devices
from qgcore.settings import select
from qgcore.storage import files, hub, outputs

_UNMEASURED = "Not measured. Give --test some of people's questions about such text, to learn whether it gained."


def adapt(inputs: Sequence[str], output: str, settings: AdaptSettings, launch: LaunchSettings) -> dict[str, Any]:
    """Adapt a reader to the inputs. Every file and model is checked before any work starts."""
    output = files.absolute(output)
    hardware = devices.choose(settings.device)
    test = _read_test(settings)
    _check_models_and_paths(inputs, output, settings, test)
    earlier = read_own_results(output, "verdict", overwrite=launch.overwrite)

    extraction = select(ExtractSettings, settings)
    if settings.test:
        extraction = replace(extraction, exclude=(*extraction.exclude, settings.test))
    job = prepare(
        inputs, f"{output}/corpus", extraction, settings.generation(), RunChecks(), overwrite=launch.overwrite
    )
    counts = build_with_report(job, launch)

    reader = f"{output}/reader"
    training = settings.training()
    train_reader(reader, training, settings.gold, job.output, settings.device, overwrite=launch.overwrite)
    result = {"reader": reader, "paragraphs": counts["paragraphs"]["kept"], "pairs": counts["pairs"]["kept"]}
    if counts["paragraphs"].get("bad_row"):
        result["skipped_bad_rows"] = counts["paragraphs"]["bad_row"]
    if test:
        models = {START: settings.model, ADAPTED: reader, TEACHER: settings.teacher}
        if settings.gold:
            models[GOLD_ALONE] = f"{output}/gold-alone"
            control = replace(training, teacher=None)
            train_reader(models[GOLD_ALONE], control, settings.gold, None, settings.device, overwrite=launch.overwrite)
        reading = shared_reading(training, map(hub.pin, models.values()))
        result["max_answer_tokens"] = reading.max_answer_tokens
        result["scores"] = Comparison(test, hardware, reading, f"{output}/answers").scores(models)
    result["verdict"] = verdict(result["scores"][ADAPTED]["gain_over"]) if test else _UNMEASURED

    has_other_scores = earlier and "scores" in earlier and earlier["scores"] != result.get("scores")
    stored = {"format_version": FORMAT_VERSION, "hardware": str(hardware), **result}
    write_results(output, stored, earlier if has_other_scores else None)
    return result


def _read_test(settings: AdaptSettings) -> list[Question]:
    """Read the sample of test questions, and refuse gold questions that would leak them."""
    gold = read_gold(settings.gold) if settings.gold else []
    if not settings.test:
        return []
    test = read_test_set(settings.test)
    if settings.gold:
        test_contexts = {settings.test: [question.context for question in test]}
        require_no_overlap((question.context for question in gold), test_contexts, settings.gold, "split by paragraph")
    return subset(test, settings.test_limit, seed=0)


def _check_models_and_paths(inputs: Sequence[str], output: str, settings: AdaptSettings, test: list[Question]) -> None:
    models = [hub.pin(settings.model), hub.pin(settings.teacher)]
    read = [*inputs, *settings.exclude, settings.gold, settings.test, *(model.name for model in models)]
    written = [f"{output}/{name}" for name in ("reader", "gold-alone", RESULTS)]
    outputs.require_distinct(filter(None, read), written)
    for model in models:
        Reader(model, trained=True)
        if settings.test:
            require_unseen(model, {settings.test: [question.context for question in test]}, "test on other passages")
