import pytest

from benchmarks.prose import fold_units, run, visible_damage


@pytest.mark.parametrize("text", ["Oslo () is a city.", "It is {{convert|5}} long.", "He came from , a town."])
def test_the_judge_sees_damage(text):
    assert visible_damage(text)


def test_the_judge_passes_sound_prose():
    assert not visible_damage("Oslo (Norwegian: Oslo) is a city, 5 kilometres (3.1 mi) wide.")


def test_only_the_powers_of_units_are_folded():
    assert fold_units("4 km², 2 m³/s, 9 m/s², 10² and E = mc²") == "4 km2, 2 m3/s, 9 m/s2, 10² and E = mc²"


def test_real_prose_meets_its_targets(real_data):
    result = run(str(real_data))
    assert result["cases"]["failed"] == []
    # The reference flattens km<sup>2</sup> to km2, where a visitor sees km². The strict measures count that as a fault.
    assert result["rendered"]["folded"]["percent"] >= 97
    assert result["rendered"]["templated_folded"]["percent"] >= 85
    assert result["visibly_damaged"]["pivotqa"]["percent"] <= 0.5
    assert result["left_out"]["holes"]["percent"] <= 3
