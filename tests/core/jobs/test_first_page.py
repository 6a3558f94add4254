"""The first page of each report: what it tells a decision maker, and that it prints on one sheet."""

import html
import re
from dataclasses import replace
from pathlib import Path

import markets
import numpy as np
import pandas as pd
import pytest
from browser import FAULTS, inspect, printed_sheets
from markets import KM

from flowsim.core import FlowData, accessibility, allocate, choose_sites, compare, load_model, predict, scenario
from flowsim.core.jobs.shared.score_tables import marked
from flowsim.core.report.items import Trust
from flowsim.core.report.page import Page
from flowsim.core.report.text import about_range, named

pytestmark = pytest.mark.usefixtures("frugal")

NAMES = [
    "Dr Martin Luther King Jr College Preparatory High School and Academy of the Arts {}",
    "東京都立第{}高等学校附属中学校",
]
NAMES += ["Городская поликлиника № {}", "مدرسة النور الثانوية {}"]
INPUTS = markets.market() | {"destination_mass": "size", "flow_unit": "patients"}
for side in ("origins", "destinations"):
    INPUTS[side]["name"] = [NAMES[at % 4].format(each) for at, each in enumerate(INPUTS[side]["id"])]
SHOPS, PLACES = INPUTS["destinations"], markets.places_of(INPUTS)


@pytest.fixture(scope="module")
def fitted():
    return compare(FlowData(**INPUTS), ["gravity", "gravity_production"])


def words(result):
    """The text of a first page."""
    page = result._page(None)
    trust = [page.trust.verdict, *page.trust.reasons] if page.trust else []
    return " ".join([page.headline, *page.summary, *trust])


def line_of_shops():
    """A town of 1,400 with equal shops at 1, 2 and 4 km, which with decay 1 get 4, 2 and 1 sevenths."""
    town = pd.DataFrame({"id": ["Town"], "people": [1400], "lon": [0.0], "lat": 0.0})
    shops = pd.DataFrame({"id": [1, 2, 3], "name": ["Near", "Mid", "Far"], "lon": np.array([1, 2, 4]) * KM, "lat": 0.0})
    places = {"origins": town, "origin_id": "id", "origin_mass": "people", "destinations": shops}
    return allocate(**places, decay_value=1, flow_unit="patients"), town, shops


def test_a_closure_says_where_people_go_how_much_farther_and_what_fills_up():
    model, _, shops = line_of_shops()
    # Mid has room for 200 of Near's 800, so 600 go to Far: (200 × 2 + 600 × 4) / 800 − 1 = 2.5 km more.
    limited = shops.assign(room=[np.nan, 600, np.nan])
    text = words(scenario(model, close="Near", destinations=limited, destination_capacity="room"))
    assert text.startswith("Closing Near would send about 800 patients elsewhere, on trips 2.5 km longer")
    for part in ("Far (+600) and Mid (+200)", "come from Town", "1 destination fills up: Mid.", "Not tested"):
        assert part in text
    assert "cannot say which places fill up" in words(scenario(model, close="Near"))


def test_the_headline_suits_the_edit():
    model, town, shops = line_of_shops()
    full = {"destinations": shops.assign(room=[800, 500, 300]), "destination_capacity": "room"}
    new = {"open_at": (-KM, 0), "open_name": "West"}
    headlines = {
        "West would draw about 510 patients": new,  # 4 / 11 of 1,400
        "Closing Far and opening West would send about 560 patients elsewhere": new | {"close": "Far"},
        "Changing 1 origin would lower the total by about 700 patients": {"origins": town.assign(people=700)},
        "Moving Far would raise its total by about 150 patients, to 350": {
            "destinations": shops.assign(lon=np.array([1, 2, -2]) * KM)
        },
        "and leave about 600 patients with nowhere to go": full | {"close": "Near"},
        "Nothing changes": {},
    }
    for headline, edit in headlines.items():
        assert headline in scenario(model, **edit)._page(None).headline


def test_a_closure_that_shortens_trips_says_at_what_price():
    _, town, shops = line_of_shops()
    # With these sizes the shops get 200, 200 and 1,000, so most people pass two of them by.
    places = {"origins": town, "origin_id": "id", "origin_mass": "people", "destination_mass": "size"}
    model = allocate(**places, destinations=shops.assign(size=[1, 2, 20]), decay_value=1, flow_unit="patients")
    text = words(choose_sites(model, action="close", sites=1))
    assert text.startswith("Closing Far cuts the mean trip") and "only by sending about 1,000 patients" in text
    assert "instead would displace the least: about 200 patients" in text


def test_a_site_that_nobody_would_use_is_not_recommended():
    _, town, shops = line_of_shops()
    result = choose_sites(origins=town, origin_id="id", destinations=shops[:1], candidates=shops[1:], sites=1)
    assert result.headline.startswith("No new site would help")


def test_the_report_of_sites_charts_the_curve_only_once_that_is_asked_for():
    result = choose_sites(**PLACES, sites=3)
    assert "curve" not in [each.name for each in result._page(None).figures]
    assert "curve" in dir(result.plot) and "curve" in [each.name for each in result._page(None).figures]


def test_the_headline_of_accessibility_is_about_the_worst_served():
    towns = pd.DataFrame({"id": ["A", "B"], "people": [800, 200], "lon": [0, 10 * KM], "lat": 0.0})
    clinics = pd.DataFrame({"id": [1, 2], "doctors": [19, 1], "lon": [0, 12 * KM], "lat": 0.0})
    places = {"origins": towns, "origin_id": "id", "origin_mass": "people", "destination_mass": "doctors"}
    near, far = (accessibility(**places, destinations=clinics, within=km, flow_unit="people") for km in (1, 3))
    assert words(near).startswith("There is no destination within 1 km for 20% of people")
    # B has 1 doctor for 200, and all have 20 for 1,000.
    assert words(far).startswith("The worst-served tenth of people has at most 25% of the average access")


def test_a_scenario_is_no_surer_than_its_evidence(fitted):
    error = fitted.saved.interval_errors.new_sites_by_pull.total_error["destination"]
    text = words(scenario(fitted, close=2))
    assert f"missed their totals by {error:.0%}" in text and "not checked here against any real" in text
    assert "good guide" not in text and "fair guide" not in text


def test_a_closure_adds_up_to_its_headline_when_full_places_turn_others_away():
    towns = pd.DataFrame({"id": ["West", "East"], "people": 1000, "lon": [0.0, 10 * KM], "lat": 0.0})
    shops = pd.DataFrame({"id": ["A", "B", "C"], "lon": np.array([-1, 5, 30]) * KM, "lat": 0.0})
    places = {"origins": towns, "origin_id": "id", "origin_mass": "people", "destination_capacity": "room"}
    model = allocate(**places, destinations=shops.assign(room=[np.nan, 750, np.nan]), decay_value=1, flow_unit="visits")
    text = words(scenario(model, close="A"))
    moved = re.search(r"would send about ([\d,]+) visits", text)[1]
    assert f"that they take now, which makes about {moved} in all" in text


def test_a_zone_that_opens_at_both_ends_is_one_edit():
    zones = pd.DataFrame({"id": ["A", "B", "C"], "people": 100, "lon": np.array([0, 2, 5]) * KM, "lat": 0.0})
    model = allocate(origins=zones, origin_id="id", origin_mass="people", decay_value=1)
    assert words(scenario(model, open_at=(KM, KM), open_name="Newtown")).startswith("Opening Newtown would")


def test_first_pages_give_titles_and_units_in_place_of_ids_and_flow():
    fitted = compare(FlowData(**INPUTS), ["gravity_production"])
    for result in (fitted, predict(fitted), scenario(fitted, close=2, pivot=False), allocate(**PLACES, decay_value=2)):
        assert "_" not in words(result).replace("DESTINATION_TOTAL", "")
    assert "of the patients between" in words(fitted) and "of the patients between" in words(predict(fitted))


def test_a_forecast_shows_each_places_history(fitted):
    forecast, seen = predict(fitted), INPUTS["flows"].groupby(["destination", "year"])["flow"].sum()
    (table,) = next(each for each in forecast._page(None).sections if each.title == "Each destination").items
    assert table.header[1:5] == ["2020", "2021", "2022", "Forecast"] and len(table.rows) == len(SHOPS)
    ids = dict(zip(SHOPS["name"], SHOPS["id"], strict=True))
    assert all(row[1:4] == [f"{each:,}" for each in seen[ids[row[0]]]] for row in table.rows)
    assert "In a test, past periods were forecast 1 period ahead" in words(forecast)
    assert "5 periods ahead, which was not tested" in words(predict(fitted, period=2027))


def test_capacities_do_not_make_a_forecast_look_surer(fitted):
    free = predict(fitted, period=2026)
    room = SHOPS["id"].map(1.01 * free.destination_totals.set_index("id")["predicted"])
    limited = predict(fitted, period=2026, destinations=SHOPS.assign(room=room), destination_capacity="room")
    assert (limited.destination_totals["upper"] < free.destination_totals["upper"]).all()
    assert limited._page(None).trust == free._page(None).trust


def test_a_remote_gainer_is_said_to_be_off_the_map():
    _, town, shops = line_of_shops()
    shops = shops.assign(online=[False, False, True], lon=[KM, 2 * KM, np.nan], lat=[0, 0, np.nan])
    places = {"origins": town, "origin_id": "id", "origin_mass": "people", "destinations": shops}
    page = scenario(allocate(**places, destination_remote="online", decay_value=1), close="Near")._page(None)
    assert "Far (+" in page.summary[1] and page.figure.text.endswith("Not shown: Far.")
    assert [row[0].note for row in page.table.rows if row[0].text == "Far"] == ["remote: distance plays no part"]


def test_a_remote_destination_is_named_if_its_error_is_the_largest():
    shops, flows = SHOPS.assign(name=SHOPS.index.map("Shop {}".format), online=SHOPS.index < 2), INPUTS["flows"]
    flows = flows.assign(flow=flows["flow"] + 5000 * (flows["destination"] == SHOPS["id"][0]))
    data = FlowData(**INPUTS | {"destinations": shops, "flows": flows, "destination_remote": "online"})
    assert re.search(r"most wrong about Shop [01] \(", words(compare(data, ["gravity"])))


def test_a_models_own_error_is_not_called_a_change():
    one_year = compare(markets.data(years=1), ["gravity"], folds=2)
    text = words(predict(one_year))
    assert "should clearly" not in text and "not tested as a forecast" in text
    assert "ups and downs is assumed" in words(scenario(one_year, close=2))


def test_the_history_in_a_file_has_no_small_total(tmp_path):
    flows, histories = INPUTS["flows"].copy(), []
    for count in (1, 3):
        flows.loc[(flows["destination"] == 1) & (flows["year"] == 2021), "flow"] = [count] + [0] * 15
        compare(FlowData(**INPUTS | {"flows": flows}), ["gravity"]).save(tmp_path / "model.flowsim")
        histories.append(load_model(tmp_path / "model.flowsim").past_totals.totals["destination"])
    assert np.isnan(histories[0]).sum() == np.isnan(histories[1]).sum() == 1
    assert np.nanmin(histories) >= 5


@pytest.mark.parametrize("name", ["gravity", "allocate_huff"])
def test_a_file_of_version_1_gives_a_report(name, tmp_path):
    predict(Path(__file__).parents[2] / "fixtures" / "version1" / f"{name}.flowsim").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Each destination" in page and ("holds the last period alone" in page) == (name == "gravity")


def test_a_comparison_says_when_the_destinations_have_no_mass(fitted):
    unsized = INPUTS | {"destinations": SHOPS.drop(columns="size"), "destination_mass": None}
    assert "have no mass" in words(compare(FlowData(**unsized), ["gravity"])) and "have no mass" not in words(fitted)


@pytest.mark.parametrize(
    ("metric", "values", "styles"),
    [("mape", [255, 300], ["", ""]), ("mape", [20, 300], ["best", ""]), ("r2", [-0.2, -3], ["", ""])],
)
def test_a_useless_score_is_not_marked_as_the_best(metric, values, styles):
    assert [cell.style for cell in marked(metric, values)] == styles


def test_a_name_in_arabic_does_not_turn_the_next_number_round():
    assert named(["مدرسة", "Mill Lane"]) == "مدرسة\N{LEFT-TO-RIGHT MARK} and Mill Lane"


def test_a_rounded_range_holds_the_exact_one():
    for low, high in np.sort(10 ** np.random.default_rng(0).uniform(-3, 9, (300, 2))):
        shown = [float(end.replace(",", "")) for end in about_range(low, high).split(" to ")]
        assert shown[0] <= low and high <= shown[1] <= 1.1 * high


@pytest.fixture(scope="module")
def first_pages(fitted, tmp_path_factory):
    """The first pages of many reports in one file, with long names and many warnings."""
    tight = {"destinations": SHOPS.assign(room=900), "destination_capacity": "room"}
    results = [
        fitted,
        predict(fitted),
        scenario(fitted, close=[1, 2], open_at=(10 * KM, 10 * KM), open_name="W" * 500, **tight),
        allocate(**PLACES, decay_value=2),
        accessibility(**PLACES, within=8),
        choose_sites(**PLACES, action="close", sites=3),
    ]
    pages = [each._page(None) for each in results]
    pages = [replace(each, cautions=[", ".join(SHOPS["name"][:count]) for count in range(2, 12)]) for each in pages]
    wordy = ["高等学校 and WORDS " * 40] * 8
    pages.append(Page(kind="Test", headline=wordy[0], summary=wordy, trust=Trust("Fair", wordy), sections=[]))
    path, headers = tmp_path_factory.mktemp("pages") / "report.html", []
    for page in pages:
        replace(page, sections=[]).write(path)
        start, header = path.read_text(encoding="utf-8").split("<main>")[0].split("<body>")
        headers.append(header)
    path.write_text(f"{start}<body>{''.join(headers)}<main>The statistics</main></body></html>", encoding="utf-8")
    return path, pages, headers


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_first_page_takes_one_sheet(first_pages, paper, tmp_path):
    path, pages, _ = first_pages
    assert printed_sheets(path.read_text(encoding="utf-8"), tmp_path, paper) == len(pages) + 1


def test_maps_label_the_places_that_the_page_names(first_pages, tmp_path):
    path, pages, headers = first_pages
    for page, header in zip(pages[:-1], headers, strict=False):
        labels = html.unescape(" ".join(re.findall(r">([^<]*)</text>", header))) + " "
        text = " ".join([page.headline, *page.summary, *(str(row[0]) for row in page.table.rows)])
        names = [name for side in ("origins", "destinations") for name in INPUTS[side]["name"]]
        said = [name for name in names if re.search(rf"{re.escape(name[-12:])}(?!\d)", text)]
        assert said and all(name[-10:] + " " in labels for name in said)
    seen = inspect(path, tmp_path)
    assert {fault: seen[fault] for fault in FAULTS if seen[fault]} == {}


def test_no_warning_is_lost(first_pages, tmp_path):
    page = first_pages[1][3]
    page.write(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text.count(f"<li>{each}</li>") == 1 for each in page.cautions) and "<h2>More warnings" in text
