from qgcore.inputs.gold import load_given_pairs

PAPER = " ".join(f"Gate {number} was hung in oak by the canal company." for number in range(600))


def load(path):
    return load_given_pairs(((str(path), ""),))


def test_a_long_context_is_cut_around_its_answers(write_jsonl):
    answers = ["Gate 0", "Gate 599 was hung", PAPER[9000:11000]]
    rows = [{"context": PAPER, "question": answer[:9], "answers": [answer]} for answer in answers]
    given = load(write_jsonl(rows))
    assert {text[start:end] for text, pairs in given.pairs.items() for start, end, *_ in pairs} == {
        answer.strip() for answer in answers
    }
    assert [(p.position, p.text in PAPER, len(p.text) < 4000) for p in given.paragraphs] == [
        (position, True, True) for position in range(3)
    ]
    assert given.counters.to_json()["counts"]["split"] == {"long_context": 1}


def test_an_unanswerable_question_is_kept(write_jsonl):
    given = load(write_jsonl([{"context": "Ann built it.", "question": "When?", "is_impossible": True}]))
    assert given.pairs == {"Ann built it.": [(0, 0, "When?", ())]}
