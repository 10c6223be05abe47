"""Reading a config for Dataflow, whose workers see nothing of this machine."""

import ipaddress
from urllib.parse import urlsplit

from jobs.run.config import RunConfig, read_config
from jobs.run.dataflow import Dataflow
from qgcore.errors import InputError
from qgcore.gate import metadata as gates
from qgcore.pairs.server.settings import KEY_VARIABLE, key_from_environment
from qgcore.pairs.settings import GenerateSettings
from qgcore.pivot import metadata as generators
from qgcore.progress import log
from qgcore.storage import hub


def read_cloud_config(url: str) -> tuple[RunConfig, Dataflow]:
    """Read a run config with its [dataflow] table."""
    config = read_config(url)
    if config.dataflow is None:
        raise InputError(f"{url}: has no [dataflow] table; add one, as docs/dataflow.md shows")
    if config.workers or config.threads:
        raise InputError(f"{url}: workers and threads are for a local run; use dataflow.max_workers instead")
    return config, config.dataflow


def require_reachable(config: RunConfig, url: str) -> None:
    """Refuse a path, a model folder or a server that is on this machine, and warn of a key that is."""
    paths = [config.output, *config.inputs, *config.extraction.include, *config.extraction.exclude]
    paths += filter(None, [config.generation.prompt, config.generation.examples])
    paths += filter(None, [config.checks.previous, config.checks.latest, *_model_folders(config.generation)])
    for path in paths:
        if "://" not in path or path.startswith(("file://", "local://")):
            raise InputError(f"{url}: {path} is on this machine; copy it to a bucket, and give its gs:// URL")
    server = config.generation.writer_url
    if server and _is_this_machine(urlsplit(server).hostname or ""):
        raise InputError(f"{url}: {server} is on this machine; give an address that the workers can reach")
    if server and key_from_environment() and not config.generation.writer_key_secret:
        remedy = "if the server needs it, put it in Secret Manager, and name it in corpus.writer_key_secret"
        log.warning("%s: is set on this machine, and does not reach the workers; %s", KEY_VARIABLE, remedy)


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _model_folders(settings: GenerateSettings) -> list[str]:
    """List the models that are folders. A generator or a gate is never on the hub: it is shipped, or else a folder."""
    scorers = dict(settings.scorer_models)
    gate = scorers.pop("gate", hub.SHIPPED_NAME)
    folders = []
    if not settings.writer_url and generators.folder_of(settings.model) == settings.model:
        folders.append(settings.model)
    if gates.folder_of(gate) == gate:
        folders.append(gate)
    others = filter(None, [settings.backbone, settings.tagger, *scorers.values()])
    return [*folders, *filter(hub.is_folder, others)]
