import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http

from qgcore.errors import InputError, StoreError
from qgcore.storage import hub

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture
def mock_hub(server, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(_http, "time", type("Clock", (), {"sleep": staticmethod(lambda _: None)}))
    server.body, server.ranges, server.headers = b"{}", False, {"ETag": '"1"', "X-Repo-Commit": COMMIT}
    return server


@pytest.mark.parametrize("fault", [429, 502, "drop"])
def test_a_failing_hub_is_tried_again_and_then_named(mock_hub, fault):
    mock_hub.faults = [fault] * 1000
    with pytest.raises(StoreError, match="on the Hugging Face hub: the store or server is failing"):
        hub.pin("someone/model")
    mock_hub.faults = [fault] * ((1000 - len(mock_hub.faults)) // 2)  # more than the hub's own client sits out
    assert hub.pin("someone/model") == hub.ModelRef("someone/model", COMMIT)


def test_a_model_that_the_hub_denies_is_bad_input(mock_hub):
    mock_hub.faults = [404] * 10
    with pytest.raises(InputError, match="has no model of that name"):
        hub.pin("someone/model")


def test_weights_that_a_failing_hub_withholds_are_not_called_missing(mock_hub):
    model = hub.pin("someone/model")
    mock_hub.faults = [503] * 1000
    with pytest.raises(StoreError, match="HTTP 503"):
        hub.fetch(model)


def test_a_named_revision_comes_before_a_runs_own_and_the_default(monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, revision: f"/{revision}/{file}")
    name, default = next(iter(hub.DEFAULT_REVISIONS.items()))
    pinned = hub.pin(name), hub.pin(name, "earlier"), hub.pin(f"{name}@v2", "earlier")
    assert pinned == tuple(hub.ModelRef(name, revision) for revision in (default, "earlier", "v2"))
