"""Finding the columns that the lists of categories in a LightGBM model belong to.

LightGBM keeps one list for each column that had the category dtype, but not the column's name. Such
a column need not be a categorical feature, as an ordered one is not. And a categorical feature need
not have a list, as one of plain integers has not.
"""

from collections.abc import Callable, Sequence

from skmlltr._data.categories import Category, distinct, matches, meaning
from skmlltr._data.tables import Table
from skmlltr._support.names import listed
from skmlltr._support.wording import phrase

CategoryList = tuple[list[Category], list[int]]  # and the features whose codes would fit it


def fit_lists(features: Sequence[int], lists: Sequence[CategoryList]) -> bool:
    """Whether each of these features could own the list in its place."""
    pairs = zip(features, lists, strict=False)
    return len(features) == len(lists) and all(j in possible for j, (_, possible) in pairs)


def owners_by_value(
    lists: Sequence[CategoryList], usual: list[int], values_of: Callable[[int], Table]
) -> list[int]:
    """Each list's feature, as the values show it, or else the `usual` ones."""
    shown = {
        feature
        for known, possible in lists
        for feature in possible
        if len(possible) == 1 or _shows(values_of(feature), known)
    }
    if fit_lists(sorted(shown), lists):
        return sorted(shown)
    if len(usual) == len(lists) and (shown <= set(usual) or shown >= set(usual)):
        return usual
    advice = phrase(
        python="It can only score a table in which the same columns have the category dtype as in "
        "training, and are in any categorical_features.",
        command="Write its scores to a column of the data, and name that in --reference.",
    )
    raise ValueError(
        f"The LightGBM model has categories such as {listed(lists[0][0], 3)}, but does not say "
        f"of which columns, so their codes are unknown. {advice}"
    )


def _shows(values: Table, known: list[Category]) -> bool:
    """Whether some value is in the list, and could not be a mere code."""
    codes = set(range(len(known)))
    others = [value for value in distinct(values) if meaning(value) not in codes]
    return any(matches(others, known))
