import pytest

from jobs.benchmarks.damage import visible_damage


@pytest.mark.parametrize("text", ["Oslo () is a city.", "It is {{convert|5}} long.", "He came from , a town."])
def test_the_judge_sees_damage(text):
    assert visible_damage(text)


def test_the_judge_passes_sound_prose():
    assert not visible_damage("Oslo (Norwegian: Oslo) is a city, 5 kilometres (3.1 mi) wide.")


def test_real_prose_meets_its_targets(cli, real_data):
    result = cli("bench", "prose", real_data).result
    assert result["cases"]["failed"] == []
    assert result["rendered"]["exact"]["percent"] >= 97
    assert result["rendered"]["templated_exact"]["percent"] >= 85
    assert result["visibly_damaged"]["pivotqa"]["percent"] <= 0.5
    assert result["left_out"]["holes"]["percent"] <= 3
