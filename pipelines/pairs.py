"""Pairs within a user's own pipeline."""

from collections.abc import Iterable

import apache_beam as beam

from qgcore.api import Generator, GivenParagraph, checked_paragraphs, generation_of, kept_rows
from qgcore.paragraph import Paragraph

_PARAGRAPHS_AT_ONCE = 64


class GeneratePairs(beam.PTransform):
    """From paragraphs to kept pairs, both as for `Generator.pairs`. A process's threads share the models."""

    def __init__(self, generator: Generator | None = None) -> None:
        super().__init__()
        self._generation = generation_of(generator or Generator())

    def expand(self, paragraphs: beam.PCollection) -> beam.PCollection:
        from pipelines.inference import run_models  # RunInference imports torch

        return (
            paragraphs
            | beam.BatchElements(_PARAGRAPHS_AT_ONCE, _PARAGRAPHS_AT_ONCE)
            | "Check" >> beam.Map(_checked)
            | "Generate" >> run_models(self._generation, kept_rows)
            | "Rows" >> beam.FlatMap(lambda rows: rows)
        )


def _checked(batch: Iterable[GivenParagraph]) -> list[Paragraph]:
    return checked_paragraphs(("", paragraph) for paragraph in batch)
