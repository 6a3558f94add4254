import processing
import pytest
from qgis.core import QgsPalLayerSettings, QgsProcessingException, QgsVectorLayer

from flowsim.core.sample import sample


def test_the_file_holds_the_sample_and_can_be_written_again(qgis_process, tmp_path):
    qgis_process("sampledata", OUTPUT="sample.gpkg", SEED=1)
    path = processing.run("flowsim:sampledata", {"OUTPUT": str(tmp_path / "sample.gpkg")})["OUTPUT"]

    for name, table in vars(sample()).items():
        layer = QgsVectorLayer(f"{path}|layername={name}")
        fields = [column for column in table if column not in ("lon", "lat")]
        assert [[row[field] for field in fields] for row in layer.getFeatures()] == table[fields].to_numpy().tolist()
        if "lon" in table:
            assert [row.geometry().asPoint().x() for row in layer.getFeatures()] == table.lon.tolist()


def test_the_pharmacy_that_the_tutorial_closes_is_labelled_once(job):
    layer = QgsVectorLayer(job["DESTINATIONS"])
    settings = layer.labeling().settings()
    shown = settings.dataDefinedProperties().property(QgsPalLayerSettings.Property.Show).asExpression()
    assert layer.labelsEnabled() and [row[settings.fieldName] for row in layer.getFeatures(shown)] == ["F12"]


def test_another_format_is_refused(tmp_path):
    with pytest.raises(QgsProcessingException, match=r"End the name with \.gpkg"):
        processing.run("flowsim:sampledata", {"OUTPUT": str(tmp_path / "sample.csv")})
    assert not list(tmp_path.iterdir())
