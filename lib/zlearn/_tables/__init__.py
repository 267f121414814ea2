"""The one gate for users' tables.

``as_table`` refuses what no calculation could use: text, gaps and repeated names.
``observations`` (for numbers) and ``answers`` (for categories) also refuse what a saved file
holds besides its sample, except in the columns that the user's ``as_is`` accepts. Each check
yields a sentence for each fault that it finds, and one error has them all.
"""

from zlearn._tables.collinear import check_independent, correlation_of
from zlearn._tables.labels import answers
from zlearn._tables.messages import AsIs, accepted, doubt, listing, quoted
from zlearn._tables.reading import Table, as_covariance, as_frame, as_table, meaning
from zlearn._tables.samples import observations

__all__ = [
    "AsIs",
    "Table",
    "accepted",
    "answers",
    "as_covariance",
    "as_frame",
    "as_table",
    "check_independent",
    "correlation_of",
    "doubt",
    "listing",
    "meaning",
    "observations",
    "quoted",
]
