"""What an algorithm is declared with: parameters, outputs and map styles."""

from .outputs import Extended, Lines, Output, OutputFile, PlaceOutput, Polygons, Restyled, Table, Value
from .parameters import (
    Area,
    Choice,
    Crs,
    Field,
    Flag,
    InputFile,
    Json,
    Layer,
    Number,
    Parameter,
    Point,
    Raster,
    Source,
    Text,
    tr,
)
from .styles import Categories, Change, Flows, Graduated, Outlines, Style, TwoWayFlows
