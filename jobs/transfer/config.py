"""The tables of a config that describe an experiment: [reader], [corpora] and [[grid]]."""

from typing import Any, get_type_hints

from jobs import config_file
from jobs.transfer.official import squad_file
from jobs.transfer.reader_settings import SET_BY_THE_GRID, with_models
from jobs.transfer.settings import Experiment, Grid
from qgcore.reader.settings import ReaderSettings

TABLES = {"reader": dict, "corpora": dict, "grid": tuple[dict, ...]}

_SETTINGS = {key: kind for key, kind in get_type_hints(ReaderSettings).items() if key not in SET_BY_THE_GRID}
_OWN = {"gold": str, "test": str, "test_half": str, "test_limit": int, "learning_rate": tuple[float, ...]}
_OWN |= dict.fromkeys(("further_tests", "baselines"), tuple[str, ...])


def read_transfer_config(url: str) -> tuple[str, Experiment]:
    """The output folder, and the experiment."""
    with config_file.reading(url) as (stored, place):
        top = config_file.checked(stored, "", config_file.SHARED_KEYS | TABLES, required=("output",))
        return place.path(top["output"]), experiment_of(top, place, {})


def experiment_of(top: dict[str, Any], place: config_file.Place, built: dict[str, str]) -> Experiment:
    """`built` names corpora besides those of the file. SQuAD is fetched here, if it is called for."""
    reader = config_file.checked(top.get("reader", {}), "reader.", _OWN | _SETTINGS)
    named = top.get("corpora", {})
    corpora = {
        name: place.path(url) for name, url in config_file.checked(named, "corpora.", dict.fromkeys(named, str)).items()
    }
    grids = tuple(config_file.as_dataclass(table, "grid", Grid) for table in top.get("grid") or [{}])
    reader["model"] = place.model(reader.get("model", ReaderSettings.model))

    def data(key: str) -> str:
        return place.path(reader[key]) if key in reader else squad_file(key)

    return Experiment(
        reader=with_models(ReaderSettings(**config_file.some(reader, _SETTINGS)), place.model),
        learning_rates=tuple(dict.fromkeys(reader.get("learning_rate") or [ReaderSettings.learning_rate])),
        gold=data("gold") if "gold" in reader or any(any(grid.gold) for grid in grids) else None,
        test=data("test"),
        test_half=reader.get("test_half"),
        test_limit=reader.get("test_limit"),
        further_tests=tuple(map(place.path, reader.get("further_tests", ()))),
        baselines=tuple(map(place.model, reader.get("baselines", ()))),
        corpora=corpora | built,
        grids=grids,
        device=top.get("device", "auto"),
    )
