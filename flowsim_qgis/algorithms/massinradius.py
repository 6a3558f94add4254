"""The mass near each place."""

from ...core import options
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Choice, Extended, Field, Graduated, Layer, Number, Raster, Restyled, Source, Text, titles, tr
from .shared import lengths
from .shared.notation import DECIMAL_MARK
from .shared.places import MASS_NAMES, TABLE_CRS

_SOURCE = Source("SOURCE", tr("Points or polygons to add up"), tr("Give either this layer or a raster."), optional=True)


class MassInRadius(FlowAlgorithm):
    ID, GROUP, PAGE = "massinradius", "prepare", "prepare-and-map"
    TITLE = tr("Mass within a radius")
    SUMMARY = tr(
        "Adds a field to your places: the sum or mean of a point, polygon or raster layer within a distance of "
        "each, such as the daytime population within 1 km of each pharmacy.\n\n"
        "Polygons and cells count by the share of their area in the circle. The distance is true in any CRS."
    )
    INPUTS = [
        Layer(
            "INPUT",
            tr("Places"),
            tr("Points, polygons (measured from their centres), or a table with lon and lat, or X and Y."),
            geometry=True,
            usual=("pharmac", "destination", "place"),
        ),
        _SOURCE,
        Field(
            "SOURCE_FIELD",
            tr("Field to add up"),
            tr("Left out, the features are counted."),
            parent="SOURCE",
            usual=("daytime_population", *MASS_NAMES),
            optional=True,
        ),
        Raster(
            "RASTER",
            tr("Raster to add up"),
            tr("For a sum, cells must hold counts and not densities. Cells with no data are left out."),
            optional=True,
        ),
        Number("BAND", tr("Band"), tr("Of the raster."), default=1, minimum=1, integer=True, advanced=True),
        Number("RADIUS", tr("Radius in km"), tr("On the WGS 84 ellipsoid."), default=1, minimum=0),
        Choice(
            "STATISTIC",
            tr("Statistic"),
            tr(
                "The sum is for counts, such as people. The mean is for rates, such as income, and is weighted by area."
            ),
            choices=options.STATISTIC,
            titles=titles.STATISTIC,
        ),
        Text("FIELD_NAME", tr("Name of the new field"), tr("The places must not have it yet."), default="mass"),
        TABLE_CRS,
        DECIMAL_MARK,
    ]
    OUTPUTS = [
        Extended("OUTPUT", tr("Places with mass"), tr("The places as they are, with the new field."), source="INPUT")
    ]

    def compute(self, run: Run) -> Results:
        from ...core import mass_in_radius
        from ..read.masses import raster_of, source_frame

        lengths.check_rows(run, "OUTPUT", lambda: [len(run["INPUT"])])
        name = run["FIELD_NAME"]
        places = mass_in_radius(
            source=None if run["SOURCE"] is None else source_frame(_SOURCE, run),
            raster=None if run["RASTER"] is None else raster_of(run["RASTER"], run["BAND"]),
            **run.keywords(["INPUT", "SOURCE_FIELD", "RADIUS", "STATISTIC", "FIELD_NAME", "DECIMAL_MARK"]),
        )
        return {"OUTPUT": Restyled(places[[name]], style=Graduated(name))}
