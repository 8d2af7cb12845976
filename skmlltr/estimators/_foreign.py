"""The arguments of other libraries' rankers, and what takes their place here."""

from collections.abc import Iterable

_FROM_SIZES = "one id a row, as in {}=np.repeat(np.arange(len({})), {})"
_IN_PLACE = {
    "group": _FROM_SIZES.format("qid", "group", "group"),
    "eval_group": _FROM_SIZES.format("qid_val", "sizes", "sizes"),
    "groups": "user= for groups of queries, such as who asked, or qid= for query ids",
    "group_id": "qid=",
    "eval_set": "X_val=, y_val= and qid_val=",
    "eval_qid": "qid_val=",
    "categorical_feature": "categorical_features= to the constructor",
}


def refuse_arguments(names: Iterable[str]) -> None:
    for name in names:
        advice = f" In its place, pass {_IN_PLACE[name]}." if name in _IN_PLACE else ""
        raise TypeError(f"fit() got an unexpected keyword argument {name!r}.{advice}")
