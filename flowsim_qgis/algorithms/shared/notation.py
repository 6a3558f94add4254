"""The settings for numbers and dates that a table holds as text."""

from ....core import options
from ...declare import Choice, titles, tr

DECIMAL_MARK = Choice(
    "DECIMAL_MARK",
    tr("Decimal mark of numbers in text"),
    tr("Needed only where the table leaves it open whether 1.234 or 1,234 is about one or about a thousand."),
    choices=options.DECIMAL_MARK,
    titles=titles.DECIMAL_MARK,
    advanced=True,
)
DATE_ORDER = Choice(
    "DATE_ORDER",
    tr("Order of day and month"),
    tr("Needed only where the dates leave it open whether 03/04/2018 is in April or in March."),
    choices=options.DATE_ORDER,
    titles=titles.DATE_ORDER,
    advanced=True,
)
