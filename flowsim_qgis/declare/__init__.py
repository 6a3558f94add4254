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
    Raster,
    Source,
    Text,
    tr,
)
from .point import Point
from .styles import Categories, Change, Flows, Graduated, Outlines, Sites, Style, TwoWayFlows
