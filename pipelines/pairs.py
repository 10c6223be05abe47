"""Generating pairs within a user's own pipeline."""

from collections.abc import Iterable

import apache_beam as beam

from qgcore.api import Generator, GivenParagraph, checked_paragraphs, kept_rows
from qgcore.paragraph import Paragraph

_PARAGRAPHS_AT_ONCE = 64


class GeneratePairs(beam.PTransform):
    """A Beam transform from paragraphs to the question-answer pairs that pass the filters.

    Each element is a text or a dict, as `Generator.pairs` takes them, and each output is a row as it returns them. The
    threads of a worker process share one copy of the models.

    Args:
        generator: The models and filters to use. By default those of `Generator()`.

    Example:
        >>> pairs = pipeline | beam.Create(["The Eiffel Tower was completed in 1889."]) | GeneratePairs()
    """

    def __init__(self, generator: Generator | None = None) -> None:
        super().__init__()
        self._generation = (generator or Generator()).generation

    def expand(self, paragraphs: beam.PCollection) -> beam.PCollection:
        from pipelines.inference import run_models  # RunInference imports torch

        return (
            paragraphs
            | beam.BatchElements(_PARAGRAPHS_AT_ONCE, _PARAGRAPHS_AT_ONCE)
            | "Check" >> beam.Map(_check_paragraphs)
            | "Generate" >> run_models(self._generation, kept_rows)
            | "Rows" >> beam.FlatMap(lambda rows: rows)
        )


def _check_paragraphs(batch: Iterable[GivenParagraph]) -> list[Paragraph]:
    return checked_paragraphs(("", paragraph) for paragraph in batch)
