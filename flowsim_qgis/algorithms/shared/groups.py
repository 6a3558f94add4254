"""Comparing groups of origins, such as deprivation quintiles: the inputs and the table."""

from dataclasses import replace
from typing import Any

from ...algorithm import Results, Run
from ...declare import Field, Layer, Parameter, Table, tr

GROUP_FIELD = Field(
    "GROUP",
    tr("Compare groups of origins by"),
    tr("A field of classes, such as deprivation quintiles. The report and a table then compare the groups."),
    parent="ORIGINS",
    optional=True,
)
# In place of GROUP_FIELD, for an algorithm whose origins come from a saved model.
GROUP_OF_A_LAYER: list[Parameter] = [
    Layer(
        "GROUP_LAYER",
        tr("Layer with the origins' groups"),
        tr(
            "Any layer or table with the origins' ids and their groups, such as the one that the model was made from. "
            "Left out, the group is a field of the origins, or one of the attributes that the model was fitted on."
        ),
        optional=True,
        advanced=True,
    ),
    replace(GROUP_FIELD, parent="GROUP_LAYER", advanced=True),
    Field(
        "GROUP_ID",
        tr("Origin id in the layer of groups"),
        tr("Left out, it is named as the origins' is, or id."),
        parent="GROUP_LAYER",
        in_parts=True,
        optional=True,
        advanced=True,
    ),
]
GROUPS_OUTPUT = Table(
    "GROUPS",
    tr("Groups"),
    tr("Each group's mean weighted by demand, its share beyond the distance limit, and its Gini coefficient."),
    optional=True,
    advanced=True,
)


def group_results(run: Run, table: Any) -> Results:
    """The result for ``GROUPS_OUTPUT``, which is logged too. The ``table`` is None without GROUP."""
    if table is not None:
        run.log_table(table)
    elif "GROUPS" in run.targets:
        run.warn(tr("GROUPS is not written, since GROUP names no field."))
    return {"GROUPS": table}
