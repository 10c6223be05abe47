import pytest

from qgcore.export.verifier import PassageVerifier, Reading


@pytest.fixture(autouse=True)
def readings(request, monkeypatch):
    """Stands in for the hub's reader. It maps the start of a passage to its reading; other passages give no answer."""
    by_start = {}

    def read(_, questions):
        return [
            next((reading for start, reading in by_start.items() if passage.startswith(start)), Reading("", -9))
            for _, passage in questions
        ]

    if not request.node.get_closest_marker("hub"):
        monkeypatch.setattr(PassageVerifier, "read", read)
    return by_start
