import pytest

from qgcore import css


@pytest.mark.parametrize(
    "style",
    [
        "DISPLAY:/* a */NONE !important",
        "opacity: 0.0",
        "font-size: 0.01em",
        "font-size: 1pt",
        "text-indent: -999em",
        "height: 0; overflow: hidden",
        "clip: rect(0 0 0 0)",
        "transform: scale(0)",
        "color: rgba(0, 0, 0, 0)",
        "color: #fff; background: white",
        "color: black; background-color: black",
    ],
)
def test_a_style_that_hides_text_is_recognised(style):
    assert css.hides(css.parse_style(style))


@pytest.mark.parametrize(
    "style",
    [
        "opacity: 0.5",
        "font-size: 0.8em",
        "font-size: 2vw",
        "font-size: 80%",
        "left: -20px",
        "height: 0",
        "overflow: hidden",
        "color: white",
        "color: transparent; -webkit-background-clip: text",
    ],
)
def test_an_ordinary_style_hides_nothing(style):
    assert not css.hides(css.parse_style(style))
