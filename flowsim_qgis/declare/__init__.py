"""What an algorithm is declared with: the kinds of input and output, and map styles."""

from .coordinates import Crs, Point
from .data_inputs import Area, Field, InputFile, Layer, Raster, Source
from .outputs import Extended, Lines, Output, OutputFile, PlaceOutput, Polygons, Restyled, Table, Value
from .parameters import Parameter, tr, under_advanced, without
from .settings import Choice, Flag, Json, Number, Text
from .styles import Categories, Change, Flows, Graduated, Outlines, Sites, Style, TwoWayFlows
