import pytest

from qgcore.corpus.public_names import public_name, public_recipe, without_locations


@pytest.mark.parametrize(
    ("url", "folder", "name"),
    [
        ("/home/ann/dump.xml", None, "dump.xml"),
        ("/home/ann/docs/a/b.md", "/home/ann/docs", "docs/a/b.md"),
        ("/docs/b.md", "/docs", "docs/b.md"),
        ("s3://bucket/dump.xml", None, "s3://bucket/dump.xml"),
        ("https://ann:pw@example.org/a.jsonl?sig=1", None, "https://example.org/a.jsonl"),
    ],
)
def test_a_public_name_has_no_local_folder_or_secret(url, folder, name):
    assert public_name(url, folder) == name


def test_a_local_model_cannot_be_taken_for_a_shipped_or_hub_model():
    models = {"model": {"name": "/home/ann/base"}, "verifier": {"name": "a/reader"}, "tagger": None}
    recipe = public_recipe({"generation": models})
    assert recipe["generation"] == models | {"model": {"name": "./base"}}
    assert public_recipe(recipe) == recipe


def test_messages_keep_their_words_and_lose_their_locations():
    examples = {"a": ["/home/ann/docs/a.csv, line 2: and/or", "/in.jsonl, line 1", "https://a:b@host/x?sig=1: bad"]}
    assert without_locations(examples, ["/home/ann/docs", "/in.jsonl"]) == {
        "a": ["docs/a.csv, line 2: and/or", "in.jsonl, line 1", "https://host/x: bad"]
    }
