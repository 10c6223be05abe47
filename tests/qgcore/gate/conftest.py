import pytest

THINGS = [
    "river",
    "bridge",
    "town",
    "lake",
    "tower",
    "island",
    "school",
    "harbour",
    "museum",
    "railway",
    "mill",
    "fort",
]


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
    def train(*flags, labels=None, output="gate"):
        labels = labels or write_jsonl(labelled, "labels.jsonl")
        return cli(
            "gate", "train", labels, "--encoder", tiny_bert, "--trials", 2, "--output", tmp_path / output, *flags
        )

    return train


@pytest.fixture
def tiny_gate(train_gate):
    return train_gate().result["gate"]
