import pytest


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("-{zh-cn:软件;zh-tw:軟體}-", "软件"),
        ("-{ zh-hans : 软件 ; zh-hant : 軟體 ; }-", "软件"),
        ("-{A|zh-tw:[[軟體|程式]];}-", "程式"),
        ("-{H|zh-cn:软件;zh-tw:軟體}-", ""),
        ("-{T|zh-cn:软件}-", ""),
        ("-{巨集=>zh-cn:宏;}-", "巨集"),
        ("-{GNU: a; b}-", "GNU: a; b"),
        ("-{R|zh-cn:软件}-", "zh-cn:软件"),
        ("-{zh;zh-hans|软件}-", "软件"),
        ("-{}-", ""),
        ("-{zh-cn:-{软}-件;zh-tw:軟體}-", "软件"),
        ("-{{{lang|en|mill}}}-", "mill"),
        ("{{nowrap|-{A|zh-cn:软件;zh-tw:軟體}-}}", "软件"),
        ("-{sr-ec:млин; sr-el:mlin}-", "млин"),
    ],
)
def test_converter_markup_gives_its_first_wording(prose, markup, shown):
    assert prose(f"磨坊的{markup}很旧。") == [f"磨坊的{shown}很旧。"]


def test_hyphens_beside_other_braces_are_text(prose):
    assert prose("It is 2-{4-aminophenyl}-1H-indole, a 5-{{nowrap|gram}}-sized dose.") == [
        "It is 2-{4-aminophenyl}-1H-indole, a 5-gram-sized dose."
    ]
