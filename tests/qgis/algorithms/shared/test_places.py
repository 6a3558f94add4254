"""The parameters that algorithms share."""

from flowsim.core.place_roles import PLACE_ROLES, PlaceRole
from flowsim.flowsim_qgis.algorithms.shared.places import places


def test_a_new_role_of_places_gets_its_parameter(monkeypatch):
    before = places()
    monkeypatch.setitem(PLACE_ROLES, "quota", PlaceRole({"destination": ("Quota", "The most.")}, reader="amounts"))
    *others, new = places()
    assert others == before and new.optional
    assert (new.name, new.label, new.help, new.parent) == ("DESTINATION_QUOTA", "Quota", "The most.", "DESTINATIONS")
