"""What a report calls the places in a result's tables."""

import pandas as pd

from ...data.places import distinct_labels

# The field of names that goes with each field of ids.
NAME_FIELDS = {
    "id": "name",
    "origin": "origin_name",
    "destination": "destination_name",
    "site_id": "site_name",
    "nearest_id": "nearest_name",
}


def labelled_table(table: pd.DataFrame) -> pd.DataFrame:
    """``table`` with what text calls each place where its id was, and without its fields of names.

    Give it the whole table and pick rows afterwards, since only then is every shared name told apart by its id.
    """
    labels = {field: labels_of(table, field) for field in NAME_FIELDS if field in table}
    return table.assign(**labels).drop(columns=list(NAME_FIELDS.values()), errors="ignore")


def labels_of(table: pd.DataFrame, field: str = "id") -> pd.Series:
    """What text calls each row's place: its name or else its id, and both where several places share a name."""
    if NAME_FIELDS[field] not in table:
        return table[field].astype(str)
    places = table.drop_duplicates(field)
    ids, names = places[field].tolist(), places[NAME_FIELDS[field]].tolist()
    return table[field].map(dict(zip(ids, distinct_labels(names, ids), strict=True)))
