import random
import textwrap

import pytest

from qgcore.datasets import overlap
from qgcore.datasets.overlap import Fingerprints, PassageIndex, ngram_hashes, require_no_overlap
from qgcore.errors import InputError


def prose(seed, words):
    generator = random.Random(seed)
    return " ".join(f"w{generator.randrange(5000)}" for _ in range(words))


def reworded(text, every):
    return " ".join("changed" if index % every == every - 1 else word for index, word in enumerate(text.split()))


SHORT = prose("short", 22)
PARAGRAPH = prose("paragraph", 120)
PAPER = f"{prose('opening', 2000)} {PARAGRAPH} {prose('closing', 2000)}"
STOCK = prose("stock", 20)


@pytest.fixture(params=["texts", "fingerprints", "thinned fingerprints"])
def check(request, monkeypatch):
    if request.param == "thinned fingerprints":
        monkeypatch.setattr(overlap, "_STORED_NGRAMS", 0)

    def run(training, test):
        if request.param != "texts":
            training = Fingerprints.from_bytes(Fingerprints.of(training).to_bytes(), "stored")
        require_no_overlap(training, {"test.json": test}, "corpus", "exclude it")

    return run


@pytest.mark.parametrize(
    ("training", "test"),
    [
        pytest.param("The mill.", "the MILL", id="equal and tiny"),
        pytest.param(f"{prose(1, 301)}; {SHORT}. {prose(2, 300)}", SHORT, id="inside a longer row"),
        pytest.param(PARAGRAPH, PAPER, id="piece of a paper"),
        pytest.param(f"{prose(1, 900)} {PARAGRAPH}", PAPER, id="piece of a paper inside a longer row"),
        pytest.param(textwrap.fill(PARAGRAPH.upper(), 30), PARAGRAPH, id="recased and rewrapped"),
        pytest.param(reworded(PARAGRAPH, 9), PARAGRAPH, id="reworded"),
        pytest.param(
            "前言很长。磨坊建于一八七一年，由港口公司出资。后记",
            "磨坊建于一八七一年，由港口公司出资",
            id="without spaces",
        ),
    ],
)
def test_a_shared_passage_is_refused_and_excluded(check, training, test):
    with pytest.raises(InputError, match=r"corpus: shares passages with 1 of the 2 contexts of test\.json.*exclude it"):
        check([prose(3, 50), training], [test, prose(4, 50)])
    assert PassageIndex([test]).should_exclude(training)


def test_a_stock_sentence_is_no_overlap(check):
    check([f"{prose(1, 30)} {STOCK}", "All rights reserved."], [f"{STOCK} {prose(2, 30)} All rights reserved."])
    assert not PassageIndex([f"{STOCK} {prose(2, 30)}"]).should_exclude(f"{prose(1, 100)} {STOCK}")


def test_a_large_test_set_may_share_an_edited_passage_but_no_copy(check):
    test = [PARAGRAPH, *(prose(seed, 20) for seed in range(150))]
    check([reworded(PARAGRAPH, 40)], test)
    with pytest.raises(InputError, match="1 of the 151"):
        check([f"Title: heading\n{PARAGRAPH}"], test)


def test_hashes_are_the_same_in_every_release():
    assert ngram_hashes("The mill was built in 1871.").tolist() == [17434833534028917579, 3023499764245906009]


def test_merged_fingerprints_hold_each_text_once():
    merged = Fingerprints.merge([Fingerprints.of([SHORT, SHORT, ""]), Fingerprints.of([PARAGRAPH, SHORT])])
    assert merged.sizes.tolist() == [18, 116]
    assert PassageIndex([SHORT, STOCK]).shared_with(merged) == {SHORT: True}


@pytest.mark.parametrize("length", [0, 20, -1])
def test_damaged_fingerprints_are_named(length):
    with pytest.raises(InputError, match="stored: is not a whole file"):
        Fingerprints.from_bytes(Fingerprints.of([SHORT]).to_bytes()[:length], "stored")
