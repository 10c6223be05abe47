import pytest

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.self_reference import SELF_REFERENCE, name_the_author
from qgcore.paragraph import Paragraph


def reason(text, question, answer):
    start = text.index(answer)
    return SELF_REFERENCE.reason(
        Candidate(Paragraph("", text, "", 0, ""), start, start + len(answer), question), {}, []
    )


@pytest.mark.parametrize(
    "pair",
    [
        ("Section 4 describes the kiln.", "What does Section 4 describe?", "the kiln"),
        ("Section 4 describes the kiln.", "Where is the kiln described?", "Section 4"),
        ("Section\xa07 sets the rent.", "What does Section 7 set?", "the rent"),
        ("The kiln is described in Appendix B.", "What is in Appendix B?", "The kiln"),
        ("Fig. 3 plots moisture.", "What does Figure 3 plot?", "moisture"),
        ("Costs are in Table II.", "What is in Table II?", "Costs"),
        ("In this paper, we dry timber.", "What does the paper dry?", "timber"),
        ("The following table lists the ports.", "What does the table list?", "the ports"),
        ("We also thank Ann for her help.", "Who did the author thank?", "Ann"),
    ],
)
def test_a_pair_about_the_document_itself_is_rejected(pair):
    assert reason(*pair) == "self_reference"


@pytest.mark.parametrize(
    "pair",
    [
        ("Table 2 shows that kilns cut drying time by 31%.", "By how much do kilns cut drying time?", "31%"),
        ("Section 5 of the Voting Rights Act covers Texas.", "What does Section 5 cover?", "Texas"),
        ("It filed for Chapter 11 in 2009.", "When did it file for Chapter 11?", "2009"),
        ("Chapter 11 lets a firm survive bankruptcy.", "What does Chapter 11 let survive?", "a firm"),
        ("Pandas were put on Appendix I in 1984.", "When were pandas put on Appendix I?", "1984"),
        ("This paper towel holder is sturdy.", "What is the paper towel holder like?", "sturdy"),
        ("This table is made of oak.", "What is the table made of?", "oak"),
        ("Einstein wrote a paper in 1905.", "When was the paper written?", "1905"),
    ],
)
def test_a_pair_about_the_subject_is_kept(pair):
    assert reason(*pair) is None


@pytest.mark.parametrize(
    ("paragraph", "who"),
    [("We measured the kiln.", "author"), ("We bought the kiln.", "reviewer"), ("I measured our kiln.", "reviewer")],
)
def test_only_a_review_has_a_reviewer(paragraph, who):
    assert name_the_author("What did the reviewer measure?", paragraph) == f"What did the {who} measure?"


@pytest.mark.parametrize(
    ("answer", "is_given", "expected"),
    [("Drying", False, "self_reference"), ("Drying", True, None), ("timber", False, None)],
)
def test_a_chosen_answer_may_not_be_the_heading(answer, is_given, expected):
    text = "Kilns: Drying\nA kiln dries timber."
    span = text.index(answer), text.index(answer) + len(answer)
    paragraph = Paragraph("Kilns", text, "Drying", 0, "", answers=(span,) if is_given else ())
    assert SELF_REFERENCE.reason(Candidate(paragraph, *span, "What is it?"), {}, []) == expected
