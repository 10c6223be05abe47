"""Pairs within a user's own pipeline."""

from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from qgcore.api import Generator, loaded, pairs_of

_PARAGRAPHS_AT_ONCE = 64


class GeneratePairs(beam.PTransform):
    """From paragraphs to kept pairs, both as for `Generator.pairs`. A process's threads share the models."""

    def __init__(self, generator: Generator | None = None) -> None:
        super().__init__()
        self._generator = generator or Generator()

    def expand(self, paragraphs: beam.PCollection) -> beam.PCollection:
        batches = paragraphs | beam.BatchElements(_PARAGRAPHS_AT_ONCE, _PARAGRAPHS_AT_ONCE)
        return batches | beam.ParDo(_Ask(self._generator))


class _Ask(beam.DoFn):
    def __init__(self, generator: Generator) -> None:
        self._generator, self._shared = generator, Shared()

    def setup(self) -> None:
        self._generator = self._shared.acquire(lambda: loaded(self._generator))

    def process(self, batch: list[str | Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
        yield from pairs_of(self._generator, (("", paragraph) for paragraph in batch))
