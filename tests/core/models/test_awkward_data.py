"""Every model on data with awkward traits, alone and mixed."""

import numpy as np
import pandas as pd
import pytest
from markets import km
from towns import flows, read, zones
from worlds import PAIR, TRAITS, data, sound_comparison, with_traits, world

from flowsim.core import FlowData, InputError, compare
from flowsim.core.models.registry import MODELS

pytestmark = [pytest.mark.usefixtures("frugal"), pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.mark.parametrize(
    ("traits", "skipped"),
    [
        ("two places", set()),
        ("three places, intrazonal", set()),
        ("no mass, two periods", set()),
        ("zero masses, unknown flows, remote", set()),
        ("costs with no positions, one layer", {"adastem"}),
        ("changing costs, zero first period", set()),
        ("short cut-off, sparse", set()),
        ("zero last training period", set()),
        ("zero last period", set()),
    ],
)
def test_every_model_forecasts(traits, skipped):
    result = sound_comparison(data(**with_traits(traits)), "temporal")
    assert set(result.evaluation.skipped) <= skipped | {"hurdle"}


@pytest.mark.parametrize(
    ("traits", "scheme", "seed"),
    [
        ("area, two places", "origins", 2),
        ("two periods, remote, sparse, zero last training period", "spatial", 3),
        ("cut-off, area, listed only", "spatial", 11),
        ("unknown flows, zero masses, listed only, changing costs, zero first period", "pairs", 37),
        ("zero last training period, tiny unit", "none", 41),
        ("three places, intrazonal, no mass", "destinations", 46),
        ("open and close, three places, two periods, costs with no positions, unknown flows", "temporal", 80),
        ("one layer, unknown flows, zero last period, open and close, listed only", "origins", 81),
    ],
)
def test_traits_mix_under_any_scheme(traits, scheme, seed):
    """The seed draws only the places and the flows."""
    # An ensemble fits every member again, so it is tried on one mixture alone.
    models = [name for name in MODELS if name != "ensemble" or "sparse" in traits]
    sound_comparison(data(seed, **with_traits(traits)), scheme, models)


def test_the_unit_of_flow_changes_only_the_unit_of_predictions():
    def predicted(unit):
        result = sound_comparison(data(unit=unit), "temporal")
        return result.predictions[result.models] / unit

    plain = predicted(1.0)
    for unit in (3.7e-12, 1e15):
        difference = (predicted(unit) - plain).abs().sum() / plain.sum()
        assert (difference < 0.01).all(), difference


def test_with_listed_flows_only_the_hurdle_is_skipped_with_a_note():
    inputs = world(absent="unknown")
    result = sound_comparison(FlowData(**inputs), "temporal")
    assert set(MODELS) - set(result.models) == {"hurdle"}
    assert any(note.startswith("hurdle was skipped") for note in result.notes)
    assert len(result.predictions) == (inputs["flows"]["period"] == 2003).sum()
    with pytest.raises(InputError, match="needs pairs with no flow"):
        compare(FlowData(**inputs), ["hurdle"])


@pytest.mark.parametrize("absent", ["unknown", "zero"])
def test_persistence_is_the_last_known_flow_and_else_the_mean(absent):
    rows = [("A", "B", 4, 1), ("A", "C", 6, 1), ("A", "B", 8, 2), ("B", "A", 2, 2), ("A", "C", np.nan, 2)]
    rows += [(origin, destination, 1, 3) for origin, destination in ("AB", "AC", "BA", "CA")]
    table = compare(read(zones(), flows(*rows), absent=absent), ["gravity"]).predictions.set_index(PAIR)
    mean = 20 / 4 if absent == "unknown" else 20 / 11
    assert table["mean"].to_numpy() == pytest.approx(mean)
    wanted = {("A", "B"): 8, ("A", "C"): 6, ("B", "A"): 2, ("C", "A"): mean if absent == "unknown" else 0}
    assert table["persistence"][list(wanted)].to_dict() == wanted


def test_flow_past_the_cut_off_is_predicted_zero_and_still_scored():
    inputs = world(**TRAITS["cut-off"])
    result = sound_comparison(FlowData(**inputs), "temporal")
    table = result.predictions
    far = km(inputs["origins"], inputs["destinations"])[table["origin"], table["destination"]] > inputs["max_distance"]
    assert far.any() and (table.loc[far, "observed"] > 0).all()
    assert not table.loc[far, result.evaluation.names].to_numpy().any()
    assert table["observed"].sum() == inputs["flows"].query("period == 2003")["flow"].sum()


def test_a_place_is_predicted_from_its_opening_to_its_closure():
    result = sound_comparison(data(turnover=True), "temporal")
    for side in PAIR:
        totals = result.predictions.groupby(side)[result.models].sum()
        assert 1 not in totals.index
        assert (totals.loc[0] > 0).all(), totals.loc[0]


def test_an_area_limits_the_scores_but_not_the_fit():
    inside = sound_comparison(data(area=True), "temporal").predictions
    whole = compare(data(), ["gravity", "xgboost", "history"]).predictions
    wanted = whole[(whole[PAIR] % 2 == 0).any(axis=1)].reset_index(drop=True)
    pd.testing.assert_frame_equal(inside[list(wanted)], wanted)


@pytest.mark.parametrize("scheme", ["origins", "destinations", "pairs"])
def test_history_has_only_its_model_to_go_by_for_held_out_pairs(scheme):
    table = compare(data(), ["history", "boosted_gravity"], validation=scheme, folds=2).predictions
    assert table["history"].to_numpy() == pytest.approx(table["boosted_gravity"].to_numpy())


def test_a_fold_with_no_flow_to_learn_from_is_refused():
    inputs = world(periods=1)
    inputs["flows"] = inputs["flows"].query("flow > 0").head(1)
    with pytest.raises(InputError, match="no positive flow to fit"):
        compare(FlowData(**inputs), ["gravity"], validation="pairs")


def test_a_model_that_misses_the_total_by_far_is_named():
    inputs = world()
    inputs["flows"].loc[inputs["flows"]["period"] == 2003, "flow"] *= 4  # Nothing before foretells this.
    result = compare(FlowData(**inputs), ["gravity", "gravity_doubly"])
    totals = result.predictions[result.models].sum() / result.predictions["observed"].sum()
    named = {text.split(":")[0] for text in result.warnings if "times the observed total" in text}
    assert named == set(totals.index[(totals > 2) | (totals < 0.5)]) != set()


def test_a_table_in_place_of_flow_data_is_refused():
    with pytest.raises(InputError, match="Give a FlowData"):
        compare(world()["flows"])
