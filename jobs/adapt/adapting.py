"""The steps of `adapt`: a corpus, a reader, and the comparison. Each finds its earlier work in the output folder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jobs.adapt.comparison import ADAPTED, FORMAT_VERSION, GOLD_ALONE, START, TEACHER, Comparison, verdict
from jobs.adapt.settings import Adaptation
from jobs.run.corpus import build_with_report
from qgcore.build.job import prepare
from qgcore.build.settings import ExtractSettings, LaunchSettings, RunChecks
from qgcore.datasets.squad import Question, read_test_set, subset
from qgcore.errors import InputError
from qgcore.reader.examples import read_gold
from qgcore.reader.model import Reader
from qgcore.reader.training import train_reader
from qgcore.runtime import devices
from qgcore.storage import files, hub

_UNMEASURED = "Not measured. Give --test some of people's questions about such text, to learn whether it gained."


def adapt(
    inputs: Sequence[str], output: str, settings: Adaptation, extraction: ExtractSettings, launch: LaunchSettings
) -> dict[str, Any]:
    """Every file and model is checked before any work starts."""
    output, hardware, training = files.absolute(output), devices.choose(settings.device), settings.training()
    reader, test = f"{output}/reader", _checked_test(settings)
    for model in (settings.model, settings.teacher):
        if (source := hub.pin(model)).name == reader:
            raise InputError(f"{model}: would be overwritten by the adapted reader; choose another output folder")
        Reader(source, trained=True)
    if settings.test:  # a leak would flatter the reader
        extraction = replace(extraction, exclude=(*extraction.exclude, settings.test))
    job = prepare(
        inputs, f"{output}/corpus", extraction, settings.generating(), RunChecks(), overwrite=launch.overwrite
    )
    counts = build_with_report(job, launch)

    files.remove_file(f"{output}/results.json")  # it may be of another reader
    train_reader(reader, training, settings.gold, job.output, settings.device)
    result = {"reader": reader, "paragraphs": counts["paragraphs"]["kept"], "pairs": counts["pairs"]["kept"]}
    if test:
        models = {START: settings.model, ADAPTED: reader, TEACHER: settings.teacher}
        if settings.gold:
            control = replace(training, teacher=None)
            models[GOLD_ALONE] = train_reader(f"{output}/gold-alone", control, settings.gold, None, settings.device)[
                "reader"
            ]
        result["scores"] = Comparison(test, hardware, f"{output}/answers").scores(models)
    result["verdict"] = verdict(result["scores"][ADAPTED]["gain_over"]) if test else _UNMEASURED
    files.write_json(f"{output}/results.json", {"format_version": FORMAT_VERSION, "hardware": str(hardware), **result})
    return result


def _checked_test(settings: Adaptation) -> list[Question]:
    gold = read_gold(settings.gold) if settings.gold else []
    test = read_test_set(settings.test) if settings.test else []
    if shared := {question.context for question in gold} & {question.context for question in test}:
        raise InputError(f"{settings.gold}: shares {len(shared):,} paragraphs with {settings.test}; split by paragraph")
    return subset(test, settings.test_limit, seed=0)
