import pytest

from qgcore.errors import InputError
from qgcore.pairs.generation import pin_models
from qgcore.pairs.settings import TRAINING_RECIPE, FilterSettings, GenerateSettings

DEFAULTS = {"malformed", "given_away", "self_reference", "quality", "duplicate"}
SERVER = {"writer_url": "http://localhost:1/v1", "model": "any"}


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({}, DEFAULTS),
        ({"reader": "a/reader"}, DEFAULTS),
        ({"min_round_trip": 0}, DEFAULTS | {"round_trip"}),
        ({"min_question_score": -1}, DEFAULTS | {"unsure"}),
        ({"gate": "shipped"}, DEFAULTS | {"standalone"}),
        ({"filters": ["none"]}, set()),
        ({"filters": ["none"], "min_quality": 0.5, "reader": "a/reader"}, {"quality"}),
        ({"filters": ["Given-Away"], "reader": "a/reader"}, {"given_away", "round_trip"}),
    ],
)
def test_a_threshold_or_a_scorers_model_turns_its_filter_on(given, names):
    assert set(FilterSettings(**given).filter_names()) == names


def test_inherited_filters_hold_unless_others_are_named():
    assert FilterSettings().filter_names(()) == ()
    assert FilterSettings(min_quality=0.5).filter_names(["easy"]) == ("easy", "quality")
    assert FilterSettings(filters=["duplicate"]).filter_names(["easy"]) == ("duplicate",)


@pytest.mark.parametrize(
    ("given", "refused"),
    [
        ({"temperature": 0.8, "beams": 3}, "beams"),
        (SERVER | {"beams": 3}, "beams"),
        (SERVER | {"given_answers": True, "backbone": "t5"}, "backbone"),
        ({"given_answers": True, "per_paragraph": 2}, "per_paragraph"),
        ({"given_answers": True, "tagger": "any"}, "tagger"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(given, refused):
    with pytest.raises(InputError, match=f"leave out {refused}"):
        GenerateSettings(**given)


def test_a_backbone_is_refused_for_a_generator_that_has_none(sample):
    model = str(sample.parents[1] / "tests/releases/b582bf1/paper-generator")
    with pytest.raises(InputError, match="leave out backbone"):
        pin_models(GenerateSettings(model=model, backbone="any", filters=()))


def test_the_recipe_for_training_fills_in_only_what_was_not_given():
    recipe = GenerateSettings(purpose="training")
    assert {name: getattr(recipe, name) for name in TRAINING_RECIPE} == TRAINING_RECIPE
    assert recipe.filter_names() == ("malformed", "given_away", "duplicate")

    given = {"model": "base", "per_paragraph": 9, "temperature": 0, "filters": (), "teacher": "mine"}
    overridden = GenerateSettings(purpose="training", **given)
    assert {name: getattr(overridden, name) for name in given} == given
    assert GenerateSettings(purpose="training", beams=3).temperature == 0


def test_standalone_adds_its_filter_with_the_gate_for_pairs():
    settings = FilterSettings(standalone=True)
    assert set(settings.filter_names()) == {*FilterSettings().filter_names(), "standalone"}
    assert (settings.gate, FilterSettings(standalone=True, gate="mine").gate) == ("shipped-pairs", "mine")
