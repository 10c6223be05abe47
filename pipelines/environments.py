"""One process on each worker that has a GPU, and one for each core on the others."""

from typing import Any

import apache_beam as beam
from apache_beam.portability import common_urns


class Pipeline(beam.Pipeline):
    """The `no_use_multiple_sdk_containers` experiment holds for a whole job, and would leave extraction one core of
    each machine. This capability asks the same for one environment, whose threads then share the models on each GPU.
    """

    def to_runner_api(self, return_context: bool = False, **options: Any) -> Any:
        translated = super().to_runner_api(return_context, **options)
        for environment in (translated[0] if return_context else translated).components.environments.values():
            if common_urns.resource_hints.ACCELERATOR.urn in environment.resource_hints:
                environment.capabilities.append(common_urns.protocols.MULTI_CORE_BUNDLE_PROCESSING.urn)
        return translated

    def run(self) -> Any:
        return super().run(test_runner_api=False)  # that self-test would go on with a copy of Beam's own class
