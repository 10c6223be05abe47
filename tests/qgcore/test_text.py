from qgcore.text import sentence_starts, word_spans


def test_amounts_abbreviations_and_accented_letters_are_single_words():
    text = "The U.S. paid $1,200.50 (45%) for Luther's cafe\u0301, in 1902."
    expected = ["The", "U.S.", "paid", "$1,200.50", "45%", "for", "Luther", "s", "cafe\u0301", "in", "1902"]
    assert [text[start:end] for start, end in word_spans(text)] == expected


def test_initials_and_titles_end_no_sentence():
    sentences = ["Dr. J. R. Smith came c. 1900. ", 'He said "Go!" ', "Was it 3.5 km? ", "Über 20 went."]
    assert sentence_starts("".join(sentences)) == [len("".join(sentences[:count])) for count in range(4)]
