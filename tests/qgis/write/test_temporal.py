"""Trip records with a date and time field give lines that the Temporal Controller steps through."""

import pandas as pd
import processing
import pytest
from qgis.core import QgsDateTimeRange, QgsFeature, QgsVectorLayer, QgsVectorLayerTemporalContext
from qgis.PyQt.QtCore import QDateTime, Qt


def moment(text):
    return QDateTime.fromString(text, Qt.DateFormat.ISODate)


@pytest.mark.parametrize("zone", ["", "Z", "+05:30"])
def test_each_hour_shows_its_own_lines(small, tmp_path, zone):
    trips = QgsVectorLayer("None?field=origin:integer&field=destination:integer&field=at:datetime", "trips", "memory")
    for ends, time in (((1, 2), "08:10"), ((1, 2), "08:50"), ((2, 1), "09:05"), ((3, 1), "10:00")):
        trip = QgsFeature(trips.fields())
        trip.setAttributes([*ends, moment(f"2025-08-01T{time}:00{zone}")])
        trips.dataProvider().addFeature(trip)
    places = {name: small[name] for name in ("ORIGINS", "ORIGIN_ID", "FLOW_ORIGIN", "FLOW_DESTINATION")}
    settings = {"FLOWS": trips, "FLOW_PERIOD": "at", "PERIOD": "all", "OUTPUT": str(tmp_path / "lines.gpkg")}
    lines = QgsVectorLayer(processing.run("flowsim:flowlines", places | settings)["OUTPUT"])

    lines.loadDefaultStyle()  # as QGIS does when a layer is added to the map
    assert lines.temporalProperties().isActive()
    context = QgsVectorLayerTemporalContext()
    context.setLayer(lines)
    for start, flows in zip(pd.date_range("2025-08-01 08:00", periods=3, freq="60min"), ([2], [1], [1]), strict=True):
        ends = (moment(f"{time:%Y-%m-%dT%H:%M:%S}Z") for time in (start, start + pd.Timedelta(hours=1)))
        shown = lines.temporalProperties().createFilterString(context, QgsDateTimeRange(*ends, True, False))
        assert [line["flow"] for line in lines.getFeatures(shown)] == flows
