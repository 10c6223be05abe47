import pytest


@pytest.fixture(scope="session")
def learnt(learn_to_read):
    """A reader that has mastered a small task, and a file of test questions for it."""
    return learn_to_read("cpu")
