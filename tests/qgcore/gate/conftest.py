import pytest

THINGS = "river bridge town lake tower island school harbour museum railway mill fort".split()  # noqa: SIM905


@pytest.fixture
def labelled():
    """Queries that name their subject, and queries that do not."""
    return [
        {"query": query, "answerable": answerable, "group": "odd" if index % 2 else "even"}
        for index, thing in enumerate(THINGS)
        for query, answerable in [(f"Who built the Elm Grove {thing}?", True), (f"when was its {thing} built", False)]
    ]


@pytest.fixture
def train_gate(cli, write_jsonl, labelled, tiny_bert, tmp_path):
    def train(*flags, labels=None, output="gate", trials=2, encoder=tiny_bert):
        labels = labels or write_jsonl(labelled, "labels.jsonl")
        options = ("--trials", trials, "--output", tmp_path / output, *(("--encoder", encoder) if encoder else ()))
        return cli("gate", "train", labels, *options, *flags)

    return train


@pytest.fixture
def tiny_gate(train_gate):
    return train_gate().result["gate"]
