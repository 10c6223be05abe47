import pytest

from qgcore.runtime import onednn


@pytest.fixture
def fresh_trials():
    """Each operator is tried anew within the test, and again after it."""
    cached = onednn.has_linear, onednn.int8_weight_levels, onednn._has_plain_int8_product, onednn._warn_once
    for function in cached:
        function.cache_clear()
    yield
    for function in cached:
        function.cache_clear()
