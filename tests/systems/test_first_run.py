"""What a new user does first, in a folder whose name has spaces and letters that no Windows code page holds."""

from flowsim.core import FlowData, allocate, compare, scenario
from flowsim.core.sample import sample


def test_each_job_writes_its_files(tmp_path):
    folder = tmp_path / "Meine Flüsse 流"
    folder.mkdir()
    city = sample()
    result = compare(FlowData(**city.inputs() | {"destination_fields": ["kind"]}), ["gravity", "xgboost"])
    result.report(folder / "skill.html")
    result.save(folder / "model.flowsim")
    scenario(folder / "model.flowsim", close=city.pharmacies["id"].iloc[0]).report(folder / "closure.html")
    practices = city.practices.drop_duplicates("id")
    allocate(origins=practices, origin_id="id", origin_mass="patients", decay_value=2).report(folder / "huff.html")

    assert sorted(path.name for path in folder.iterdir()) == [
        "closure.html",
        "huff.html",
        "model.flowsim",
        "skill.html",
    ]
    assert "R²" in (folder / "skill.html").read_text(encoding="utf-8")
