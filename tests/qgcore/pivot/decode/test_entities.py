from types import SimpleNamespace

import torch
from transformers import AutoTokenizer, BertForTokenClassification

from qgcore.pivot.decode.entities import entity_spans
from qgcore.text import words


def test_tags_join_into_entities_of_whole_words():
    text = "Ada Lovelace met Babbage Menabrea"
    offsets = [(0, 3), (4, 8), (8, 12), (13, 16), (17, 24), (25, 33)]
    tags = [(1.0, "B-PER"), (0.5, "I-PER"), (0.1, "O"), (1.0, "O"), (0.9, "I-PER"), (0.8, "B-PER")]
    actual = entity_spans(SimpleNamespace(word_ids=[0, 1, 1, 2, 3, 4], offsets=offsets), tags)
    assert [(text[start:end], sure) for start, end, sure in actual] == [
        ("Ada Lovelace", 0.75),
        ("Babbage", 0.9),
        ("Menabrea", 0.8),
    ]


def test_a_tagger_gives_the_answers(generate, tiny_bert, tmp_path, rows_of):
    tagger = BertForTokenClassification.from_pretrained(tiny_bert, id2label={0: "O", 1: "B-ANY"})
    tagger.classifier.bias.data = torch.tensor([0.0, 9.0])  # every word is an entity
    tagger.save_pretrained(tmp_path / "tagger")
    AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path / "tagger")
    generate("corpus", "--filters", "none", "--workers", 1, "--tagger", tmp_path / "tagger")
    pairs = rows_of(tmp_path / "corpus", "pairs")
    assert {len(pair["answers"]["text"][0].split()) for pair in pairs} == {1}
    assert all(pair["scores"]["pivot"] > 0.99 and words(pair["answers"]["text"][0]) for pair in pairs)
    assert (
        "does not tag entities" in generate("other", "--workers", 1, "--filters", "none", "--tagger", tiny_bert).error
    )
