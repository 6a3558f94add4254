import pandas as pd
import pytest

from flowsim.core.sample import sample


@pytest.fixture(scope="module")
def city():
    return sample()


def test_a_seed_fixes_the_sample(city):
    pd.testing.assert_frame_equal(sample().prescriptions, city.prescriptions)
    assert not sample(seed=1).prescriptions.equals(city.prescriptions)


def test_most_pairs_are_zero_in_each_of_four_years(city):
    listed = city.prescriptions.groupby("year").size()
    assert list(listed.index) == [2021, 2022, 2023, 2024]
    assert listed.between(0.1 * 60 * 90, 0.3 * 60 * 90).all()
    assert (city.prescriptions["items"] > 0).all()


def test_one_pharmacy_opens_one_closes_and_one_is_online(city):
    years = city.prescriptions.groupby("pharmacy").year.agg(["min", "max"])
    assert tuple(years.loc["F89"]) == (2023, 2024)
    assert tuple(years.loc["F07"]) == (2021, 2022)
    assert set(city.pharmacies.query("online == 'yes'").id) == {"F90"}
    assert city.prescriptions.groupby("pharmacy").practice.nunique().idxmax() == "F90"


def test_every_flow_joins_places_that_exist_that_year(city):
    for side, places in (("practice", city.practices), ("pharmacy", city.pharmacies)):
        assert set(zip(city.prescriptions[side], city.prescriptions.year)) <= set(zip(places.id, places.year))
        assert places.name.str.startswith("Synthetic").all()
