from qgcore.datasets import splits


def test_the_halves_part_the_articles_whatever_the_order(questions):
    choose, report = (splits.half(questions, which) for which in ("choose", "report"))
    assert sorted(choose + report) == sorted(questions)
    assert not {q.title for q in choose} & {q.title for q in report}
    assert splits.half(questions[::-1], "report") == report[::-1]


def test_a_set_with_a_single_title_is_halved_by_paragraph(questions):
    questions = [question._replace(title="Comments") for question in questions]
    choose, report = ({q.context for q in splits.half(questions, which)} for which in ("choose", "report"))
    assert choose ^ report == {question.context for question in questions}
    assert len(choose) - len(report) in (0, 1)


def test_a_limit_takes_whole_paragraphs_bar_the_last(questions):
    sample = splits.whole_paragraphs(questions, 10)
    contexts = {question.context for question in sample}
    cut = {q.context for q in questions if q.context in contexts and q not in sample}
    assert (len(sample), len(cut) <= 1) == (10, True)
