"""From the user's X to the matrix that LightGBM reads."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse
from lightgbm import Dataset
from sklearn.utils import check_array

from skmlltr._data.categories import (
    Category,
    check_comparable,
    encode,
    feature_positions,
    learn_categories,
)
from skmlltr._data.category_lists import CategoryList, fit_lists, owners_by_value
from skmlltr._data.query_column import query_column
from skmlltr._data.tables import Table, as_frame, is_categorical, numbers, unmasked
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed
from skmlltr._support.wording import phrase

# LightGBM's model text is split at spaces and "=", and its JSON dump escapes nothing.
NOT_IN_NAMES = re.compile(r'[\s\x00-\x1f=",:\[\]{}\\\ud800-\udfff]')
_REQUEST_CELLS = 50_000  # beyond this, reading a frame takes little of a prediction's time
_MOST_OWN_CODES = 2**16  # each split on a category takes a bit for every code up to its largest


@dataclass(frozen=True)
class Schema:
    """The features that a model was fitted on. The query column is not one of them."""

    names: tuple[str, ...] | None
    n_features: int
    categories: dict[int, list[Category]]  # by feature position; a value's index is its code
    own_codes: tuple[int, ...] = ()  # the plain columns of whole numbers among them, not recoded
    lists: tuple[CategoryList, ...] = ()  # of a LightGBM model, whose `categories` need `placed`

    def placed(
        self,
        of_category_dtype: Sequence[int] = (),
        values_of: Callable[[int], Table] = lambda feature: np.empty(0),
    ) -> Self:
        """With a LightGBM model's lists at their features: by dtype, as it does, or by value."""
        if not self.lists:
            return self
        owners = list(of_category_dtype)
        if not fit_lists(owners, self.lists):
            usual = [j for j in self.categories if j not in self.own_codes]
            owners = owners_by_value(self.lists, usual, values_of)
        own_codes = tuple(j for j in self.categories if j not in owners)
        categories: dict[int, list[Category]] = {
            j: list(range(len(self.categories[j]))) for j in own_codes
        }
        categories |= {j: known for j, (known, _) in zip(owners, self.lists, strict=True)}
        return replace(self, categories=dict(sorted(categories.items())), own_codes=own_codes)

    def placed_in(self, frame: pd.DataFrame) -> Self:
        typed = [j for j, dtype in enumerate(frame.dtypes) if dtype == "category"]
        return self.placed(typed, lambda j: frame.iloc[:, j])

    def with_known(self, known: Mapping[int, Sequence[Category]]) -> Self:
        """The same features, with the codes of `known` kept and further categories after them."""
        categories = {}
        for j, values in self.categories.items():
            check_comparable(values, known[j], self.names[j] if self.names else j)
            categories[j] = learn_categories(pd.Series(values, dtype=object), known[j])
        kept = (j for j in self.own_codes if categories[j] == list(range(len(categories[j]))))
        return type(self)(self.names, self.n_features, categories, tuple(kept))

    def part(self, positions: Sequence[int], names: Sequence[str]) -> Self:
        """Only these features, under these names."""
        moved = {old: new for new, old in enumerate(positions)}
        categories = {moved[j]: self.categories[j] for j in positions if j in self.categories}
        own_codes = tuple(moved[j] for j in positions if j in self.own_codes)
        return type(self)(tuple(names), len(positions), categories, own_codes)

    def with_part(self, positions: Sequence[int], part: Self) -> Self:
        """With the categories that `part` has for the features at these positions."""
        categories = self.categories | {positions[j]: own for j, own in part.categories.items()}
        own_codes = set(self.own_codes) - set(positions) | {positions[j] for j in part.own_codes}
        return type(self)(self.names, self.n_features, categories, tuple(sorted(own_codes)))

    def check_same(self, names: Sequence[str] | None, n_features: int, owner: str) -> None:
        """Raise unless `names` are these features in this order, as far as both have names."""
        if self.names is not None and names is not None and not _are_stored_as(names, self.names):
            given = {spelling for name in names for spelling in stored_spellings(name)}
            faults = {
                "Missing": [name for name in self.names if name not in given],
                "Not seen in fit": [n for n in names if stored_spellings(n).isdisjoint(self.names)],
            }
            detail = " ".join(f"{fault}: {listed(some)}." for fault, some in faults.items() if some)
            raise ValueError(
                f"The feature names should match those that {owner} was fitted on. "
                + (detail or "They are in another order: select the columns by feature_names_in_.")
            )
        if n_features != self.n_features:
            raise ValueError(
                f"X has {n_features} features, but {owner} is expecting {self.n_features} "
                "features as input."
            )


@dataclass(frozen=True, eq=False)
class Features:
    """A float matrix, dense or CSR, with categories as codes.

    A ranker takes one of these in place of X, so several fits can share the conversion and,
    through `bins`, LightGBM's binning.
    """

    whole: Table
    schema: Schema
    rows: np.ndarray | None = None  # those of `whole` that it stands for, if not all
    bins: dict[str | Dataset, Dataset] = field(default_factory=dict)

    @classmethod
    def learn(cls, X: Table, qid_column: str | None, categorical_features: object) -> Self:
        """Read training data."""
        if isinstance(X, cls):
            return X
        table = _without_query_column(X, qid_column)
        if not table.shape[0]:
            raise ValueError(f"X has 0 rows and {table.shape[1]} features.")
        schema = _learn_schema(table, categorical_features)
        return cls(_encoded(table, schema), schema)

    @classmethod
    def read(cls, X: Table, qid_column: str | None, schema: Schema, owner: str) -> Self:
        """Read data that must have the features of `schema`."""
        if isinstance(X, cls):
            if X.schema != schema and not (schema.lists and X.schema.lists == schema.lists):
                raise ValueError(f"X was encoded for other features than those of {owner}.")
            return X
        matrix = _request_matrix(X, qid_column, schema)
        if matrix is not None:
            return cls(matrix, schema)
        table = _without_query_column(X, qid_column)
        names = _names(table)
        schema.check_same(names, table.shape[1], owner)
        if schema.lists:
            schema = schema.placed() if names is None else schema.placed_in(table)
        if names is None and schema.names is not None:
            if schema.categories:
                raise ValueError(f"{owner} was fitted on a table with categories: pass a table.")
            warn_caller(
                f"X does not have valid feature names, but {owner} was fitted with feature "
                "names, so the order of the columns cannot be checked."
            )
        return cls(_encoded(table, schema), schema)

    @classmethod
    def none(cls, n_rows: int) -> Self:
        return cls(np.empty((n_rows, 0)), Schema(None, 0, {}))

    @property
    def matrix(self) -> Table:
        """Of a part, a copy that is not kept: trees grow from bins, so training holds X once."""
        return self.whole if self.rows is None else self.whole[self.rows]

    @property
    def n_rows(self) -> int:
        return self.whole.shape[0] if self.rows is None else len(self.rows)

    @property
    def is_dense_numbers(self) -> bool:
        return isinstance(self.whole, np.ndarray) and not self.schema.categories

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.whole, self.schema, rows if self.rows is None else self.rows[rows])

    def dense_columns(self, chosen: np.ndarray) -> np.ndarray:
        """Some features, as a dense matrix."""
        if isinstance(self.whole, np.ndarray) and self.rows is not None:
            return np.asarray(self.whole[np.ix_(self.rows, chosen)])
        matrix = self.matrix[:, chosen]
        return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix)

    def __reduce__(self) -> tuple[type, tuple[Table, Schema]]:
        return type(self), (self.matrix, self.schema)  # LightGBM's bins cannot leave a process


def stored_spellings(name: str) -> set[str]:
    """A column's name, and what LightGBM, `booster_` and an export to LightGBM make of it."""
    if not NOT_IN_NAMES.search(name):
        return {name}
    words = "_".join(re.findall("[A-Za-z0-9]+", name))
    exported = f"feature_{words}" if words[:1].isdigit() else words
    return {name, name.replace(" ", "_"), NOT_IN_NAMES.sub("_", name), exported}


def _are_stored_as(names: Sequence[str], stored: tuple[str, ...]) -> bool:
    if tuple(names) == stored:
        return True
    if len(names) != len(stored) or set(names) == set(stored):
        return False
    return all(theirs in stored_spellings(ours) for ours, theirs in zip(names, stored, strict=True))


def _request_matrix(X: Table, qid_column: str | None, schema: Schema) -> np.ndarray | None:
    """A small pandas frame with just the fitted columns, or None for anything else.

    On such a request, the general way would take longer than the trees.
    """
    if not isinstance(X, pd.DataFrame) or schema.lists:
        return None
    if not 0 < len(X) * schema.n_features <= _REQUEST_CELLS:  # X.size is ten times as slow
        return None
    names = X.columns.tolist()
    query_at = names.index(qid_column) if qid_column in names else len(names)
    if (*names[:query_at], *names[query_at + 1 :]) != schema.names:
        return None
    matrix = X.to_numpy(object) if schema.categories else X.to_numpy()
    if query_at < len(names):
        matrix = np.delete(matrix, query_at, axis=1)
    if matrix.dtype in (np.float32, np.float64):
        return matrix

    dtypes = X.dtypes.tolist()
    del dtypes[query_at : query_at + 1]
    numeric = {dtype for j, dtype in enumerate(dtypes) if j not in schema.categories}
    if not all(map(_is_numpy_number, numeric)):
        return None
    matrix = matrix.copy(order="F")  # it may be a view of X
    for j, categories in schema.categories.items():
        matrix[:, j] = encode(matrix[:, j], categories, schema.names[j])
    return matrix.astype(np.float64)


def _is_numpy_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _without_query_column(X: Table, qid_column: str | None) -> Table:
    frame = as_frame(X)
    if frame is None:
        return _checked_matrix(unmasked(X))
    column = query_column(frame.columns, qid_column)
    if column is not None:
        del frame[column]  # the frame is our own shallow copy
    if frame.columns.empty:
        raise ValueError(f"X has {frame.shape[0]} rows and {frame.shape[1]} features.")
    return frame


def _checked_matrix(X: Table) -> Table:
    if scipy.sparse.issparse(X) and X.ndim == 2:
        X = scipy.sparse.csr_matrix(X)
        if not X.has_canonical_format:  # LightGBM would not add up repeated entries
            X = X.copy()
            X.sum_duplicates()
    if isinstance(X, np.ndarray) and X.dtype == object:  # from a table with nullable types
        X = np.where(pd.isna(X), np.nan, X)
    floats = [np.float64, np.float32]
    return check_array(X, "csr", dtype=floats, ensure_all_finite=False, ensure_min_samples=0)


def _names(table: Table) -> tuple[str, ...] | None:
    return tuple(table.columns) if isinstance(table, pd.DataFrame) else None


def _learn_schema(table: Table, categorical_features: object) -> Schema:
    names = _names(table)
    n_features = table.shape[1]
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        positions = [j for j, name in enumerate(names or ()) if is_categorical(table[name])]
    else:
        positions = feature_positions(
            categorical_features, names, n_features, "categorical_features"
        )
    if scipy.sparse.issparse(table):  # implicit zeros must stay zeros, so 0 gets the code 0
        categories = {j: learn_categories(table.data[table.indices == j], [0]) for j in positions}
    else:
        categories = {
            j: learn_categories(table[names[j]] if names else table[:, j]) for j in positions
        }
    plain = (j for j in positions if not (names and is_categorical(table[names[j]])))
    own_codes = tuple(j for j in plain if all(map(is_code, categories[j])))
    categories |= {j: list(range(int(max(categories[j], default=0)) + 1)) for j in own_codes}
    return Schema(names, n_features, categories, own_codes)


def is_code(value: Category) -> bool:
    return (
        type(value) in (int, float)
        and 0 <= float(value) < _MOST_OWN_CODES
        and float(value).is_integer()
    )


def _encoded(table: Table, schema: Schema) -> Table:
    if isinstance(table, pd.DataFrame):
        return _encoded_frame(table, schema)
    matrix = table.copy() if schema.categories else table
    for j, categories in schema.categories.items():
        if scipy.sparse.issparse(matrix):
            if categories[:1] != [0]:
                raise ValueError(f"Feature {j} was categorical in dense data: pass dense data.")
            stored = matrix.indices == j
            matrix.data[stored] = encode(matrix.data[stored], categories, j)
        else:
            matrix[:, j] = encode(matrix[:, j], categories, j)
    return matrix


def _encoded_frame(frame: pd.DataFrame, schema: Schema) -> Table:
    dtypes = [dtype for j, dtype in enumerate(frame.dtypes) if j not in schema.categories]
    precision = np.float32 if all(map(_fits_float32, set(dtypes))) else np.float64
    if not schema.categories:
        if all(map(_is_numpy_number, dtypes)):
            return frame.to_numpy(dtype=precision)  # a view, where the frame is one float block
        if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
            return _checked_matrix(frame.sparse.to_coo())
    matrix = np.empty(frame.shape, dtype=precision, order="F")
    advice = phrase(
        python="Drop it, encode it, or give it the category dtype (see categorical_features).",
        command="Name it in --drop or --categorical.",
    )
    for j, (name, column) in enumerate(frame.items()):
        if j in schema.categories:
            matrix[:, j] = encode(column, schema.categories[j], name)
        else:
            matrix[:, j] = numbers(column, f"Feature {name!r}", advice)
    return matrix


def _fits_float32(dtype: Table) -> bool:
    stored = getattr(dtype, "numpy_dtype", dtype)  # that of a nullable or Arrow-backed type
    return isinstance(stored, np.dtype) and np.can_cast(stored, np.float32)
