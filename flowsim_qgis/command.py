"""The ``qgis_process`` command that repeats a run."""

import json
import os
from collections.abc import Mapping
from typing import Any

from qgis.core import QgsProcessingUtils

from .declare import Field, Point, Raster, Source
from .run import Run
from .shell import CMD, POSIX, program_name
from .sources import LayerState, is_narrowed, without_password


def repeat_command(algorithm: str, run: Run, outputs: Mapping[str, str]) -> str:
    """The command, without defaults and passwords, and a comment for each input that it cannot repeat.

    ``outputs`` has the destination of each output, or an empty text for a temporary one.
    """
    texts, comments = {}, []
    for each in run.inputs:
        value = run[each.name]
        if isinstance(each, Source):
            if layer := run.layers.get(each.name):
                texts[each.name] = _source(layer)
                if is_narrowed(run.given[each.name]) or not layer.is_stored:
                    comments.append(f"{each.name} was selected, filtered or changed in QGIS: export it first.")
        elif isinstance(each, Raster) and value is not None:
            texts[each.name] = without_password(value.source())
        elif isinstance(each, Point) and value is not None:
            texts[each.name] = "{},{} [EPSG:4326]".format(*value)
        elif value not in (None, getattr(each, "default", None)):
            texts[each.name] = _text(value, ";" if isinstance(each, Field) else ",")
    arguments = {name: text for name, text in {**texts, **outputs}.items() if text}
    shell = CMD if os.name == "nt" else POSIX
    return shell.command(f"{program_name(os.environ)} run {algorithm} --", arguments, comments)


def _source(layer: LayerState) -> str:
    if layer.provider == "memory":
        return layer.name
    source = without_password(layer.source)
    if layer.provider == "ogr":
        return source
    return QgsProcessingUtils.encodeProviderKeyAndUri(layer.provider, source)


def _text(value: Any, separator: str) -> str:
    if isinstance(value, list):
        return separator.join(value)
    return value if isinstance(value, str) else json.dumps(value)
