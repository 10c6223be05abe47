"""Workers see nothing of this machine, and a relative path would mean another place to them."""

import ipaddress
from urllib.parse import urlsplit

from jobs.run.config import RunConfig
from qgcore.errors import InputError
from qgcore.gate import metadata as gates
from qgcore.pairs.settings import GenerateSettings
from qgcore.pivot import metadata as generators
from qgcore.storage import hub


def require_reachable(config: RunConfig, url: str) -> None:
    titles = *config.extraction.include, *config.extraction.exclude
    paths = config.output, *config.inputs, *titles, config.checks.previous, config.checks.latest
    for place in filter(None, [*paths, *_model_folders(config.generation)]):
        if "://" not in place or place.startswith(("file://", "local://")):
            raise InputError(f"{url}: {place} is on this machine; copy it to a bucket, and give its gs:// URL")
    if (server := config.generation.writer_url) and _is_this_machine(urlsplit(server).hostname or ""):
        raise InputError(f"{url}: {server} is on this machine; give an address that the workers can reach")


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _model_folders(settings: GenerateSettings) -> list[str]:
    """A generator or a gate is never on the hub: it is shipped, or else a folder."""
    others = dict(settings.scorer_models)
    generator = hub.SHIPPED_NAME if settings.writer_url else settings.model
    own = (generator, generators.folder_of), (others.pop("gate", hub.SHIPPED_NAME), gates.folder_of)
    named = filter(None, [settings.backbone, settings.tagger, *others.values()])
    return [*(name for name, folder_of in own if folder_of(name) == name), *filter(hub.is_folder, named)]
