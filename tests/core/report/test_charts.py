"""Numbers as text, axes, maps and colours."""

import matplotlib.figure
import numpy as np
import pytest
from browser import FAULTS, inspect
from matplotlib import pyplot
from scored import town

from flowsim.core import compare
from flowsim.core.data.outlines import Outlines
from flowsim.core.report import text
from flowsim.core.report.chart import easel
from flowsim.core.report.items import Figure, Section
from flowsim.core.report.maps import Backdrop, Frame, place_map
from flowsim.core.report.page import Page
from flowsim.core.report.palette import pens
from flowsim.core.report.plot import Plot, bars
from flowsim.core.report.scales import Linear, Log


def page_of(figures, folder):
    Page(kind="", headline="", summary=[], sections=[Section("Charts", figures)]).write(folder / "report.html")
    return folder / "report.html"


def test_numbers_as_text():
    values = (1234567.8, 12.345, -0.0012345, 7.0, 9.9996, 2e-9, np.nan)
    assert [text.number(value) for value in values] == ["1,234,568", "12.3", "−0.00123", "7", "10.0", "2.00e−09", "–"]
    assert [text.percent(share) for share in (0.68, 0.042, 0.9971, 1, 0)] == ["68%", "4.2%", "99.7%", "100%", "0%"]
    assert [text.compact(value, 2) for value in (243_000, 999_999, 0.05, -1250)] == ["240k", "1M", "0.05", "−1.2k"]
    assert text.percent(-0.9999, signed=True) == "−100.0%"
    assert text.column([-0.00001, 1.5, 20], signed=True) == ["0.00", "+1.50", "+20.00"]


@pytest.mark.parametrize("seed", range(30))
def test_axis_labels_are_distinct_and_on_the_axis(seed):
    rng = np.random.default_rng(seed)
    low = 10 ** rng.uniform(-9, 12)
    for scale in (
        Linear("", [low, low * (1 + 10 ** rng.uniform(-9, 3))]),
        Log("", [low, low * 10 ** rng.uniform(0.01, 12)]),
    ):
        ticks = scale.ticks(6)
        assert len(set(ticks.values())) == len(ticks) >= 2
        assert all(scale.low * (1 - 1e-9) <= value <= scale.high * (1 + 1e-9) for value in ticks)


def test_a_map_is_not_torn_at_the_antimeridian():
    lon, lat = np.array([178.0, 179.5, -179.0]), np.array([-17.0, -18, -17])
    x, _ = Frame(lon, lat).pixels(lon, lat)
    assert x[1] - x[0] == pytest.approx(x[2] - x[1])


@pytest.mark.parametrize("corner", [(0.1, 1.0), (1.0, 0.1), (-0.1, -1.0), (-1.0, -0.1)])
def test_the_largest_circle_is_whole_at_the_edge_of_a_map(corner):
    lon, lat = np.array([corner, (0, 0)]).T
    axes, frame = matplotlib.figure.Figure().subplots(), Frame(lon, lat)
    place_map(lon, lat, np.array([-9.0, 1]), ("low", "high"), ids=np.arange(2)).draw(axes)
    (x, _), (y, _) = frame.pixels(lon, lat)
    assert min(x, y, frame.width - x, frame.height - y) > np.sqrt(axes.collections[0].get_sizes().max()) / 2


def test_a_map_draws_the_zones_that_reach_it_whole():
    square = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    around, beyond_180, far = 40 * square + [160, -20], square + [-180, 0], square
    lon, lat, axes = np.array([179.0, -179]), np.array([0.0, 1]), matplotlib.figure.Figure().subplots()
    backdrop = Backdrop(lon, lat, Outlines.of([around, beyond_180, far]))
    place_map(lon, lat, np.ones(2), ("low", "high"), ids=np.arange(2), backdrop=backdrop).draw(axes)
    rings = axes.patches[0].get_path().to_polygons()
    assert [(ring[:-1] % [360, 1000]).tolist() for ring in rings] == [
        (ring % [360, 1000]).tolist() for ring in (around, beyond_180)
    ]


def test_a_map_of_very_many_places_stays_small():
    lon, lat, values = np.random.default_rng(0).uniform(-1, 1, (3, 100_000))
    with easel() as svg:
        assert len(svg(place_map(lon, lat, values, ("low", "high"), ids=np.arange(100_000)))) < 1_200_000


def test_users_text_stays_text_whatever_their_matplotlib_settings(tmp_path):
    names = np.array(["$5 or $\\frac$", "_a <b>&amp;", "\\$x^2\\$", "東京都立病院", "مستشفى"])
    lon, lat = np.array([0.0, 1, 0, 1, 0.5]), np.array([0.0, 0, 1, 1, 0.5])
    square = Backdrop(lon, lat, Outlines.of([np.column_stack([lon, lat])[[0, 1, 3, 2]]]))
    charts = (
        bars(names, lon + 1, names[0], ["#000"] * 5, list(names)),
        place_map(lon, lat, lon + 1, names[:2], ids=names, backdrop=square),
    )
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        report = page_of([Figure("", chart, name="") for chart in charts], tmp_path)
        assert matplotlib.rcParams["text.usetex"]
    seen = inspect(report, tmp_path)
    assert all(seen["text"].count(name) >= 3 for name in names)
    assert not any(seen[fault] for fault in FAULTS)


def test_every_figure_of_a_report_is_a_plot_in_python():
    result = compare(town(size=12), ["gravity"])
    assert {"ranking", "scatter", "decay", "flow_map", "destination_error_map"} <= set(dir(result.plot))
    for name in dir(result.plot):
        axes = matplotlib.figure.Figure().add_subplot()
        assert getattr(result.plot, name)(ax=axes) is axes
        assert axes.get_title() and axes.has_data()
    axes = result.plot.scatter("persistence")
    assert (axes.get_title(), axes.get_legend().get_texts()[-1].get_text()) == (
        "Observed against predicted: Last observed flows",
        "lowess",
    )
    pyplot.close(axes.figure)
    with pytest.raises(AttributeError, match="It has: map, ranking"):
        result.plot.violins()


def test_every_model_has_its_own_colour():
    names = ["ridge", "xgboost", *(f"model_{index}" for index in range(11)), "gravity", "mean", "persistence"]
    assert len({pen.colour for pen in pens(names, ["mean", "persistence"]).values()}) == len(names)


@pytest.mark.parametrize("font", ["serif", "sans-serif", "monospace"])
def test_an_axis_title_of_any_length_fits_in_any_font(tmp_path, font):
    titles = [f"Mean flow (units of “{('trips to work ' * 5)[:letters]}”)" for letters in range(0, 70, 7)]
    plots = [Plot(Linear(title, [0, 1]), Linear(title, [0, 1]), span=2) for title in titles]
    report = page_of([Figure("", plot.chart(), name="") for plot in plots], tmp_path)
    page = report.read_text("utf-8").replace("</style>", f"body {{ font-family: {font}; }}</style>", 1)
    report.write_text(page, "utf-8")
    assert inspect(report, tmp_path)["cut"] == []
