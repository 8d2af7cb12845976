"""The simulated shop as its log would show it."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import expit

from skmlltr._data.queries import Queries
from skmlltr.datasets._shop import make_shop_search

_CLICK_CHANCES = np.array([0.05, 0.2, 0.45, 0.7, 0.9])  # of a row that is seen, by its relevance
_START = np.datetime64("2024-01-01T00:00:00")
_DAYS = 56
_LOGGING_RANKERS = {
    "text": lambda X: X["title_match"] + X["semantic_similarity"] + 0.2 * X["same_category"],
    "popularity": lambda X: np.log(X["click_rate"]) + 0.3 * np.log1p(X["review_count"]),
    "price": lambda X: np.log(X["price_ratio"]),
}


def make_shop_log(
    n_queries: int = 2000,
    *,
    position_bias: float = 1.0,
    logging_ranker: str = "text",
    logging_noise: float = 1.0,
    n_shown: int | None = None,
    judged_fraction: float = 0.1,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Simulate eight weeks of a shop's search log, and the truth that the log hides.

    The shop is that of `make_shop_search`. Shoppers click and buy only what they see, and see
    position k with the chance `k ** -position_bias`.

    Parameters
    ----------
    n_queries : int, default=2000
        Number of searches, each with about 27 results.
    position_bias : float, default=1.0
        How fast attention falls down the page. At 0 every row is seen.
    logging_ranker : {"text", "popularity", "price"}, default="text"
        What ordered the pages: the match with the query, past clicks and reviews, or dearness.
    logging_noise : float, default=1.0
        The noise in that order, as a multiple of the spread of the ranker's scores. At 0 the order
        follows from the features, and the log cannot tell position from relevance.
    n_shown : int, optional
        The length of a page. By default every result is shown.
    judged_fraction : float, default=0.1
        The share of queries whose relevance was judged.
    random_state : int, RandomState, Generator or None, default=None
        Draws the sample.

    Returns
    -------
    X : pandas.DataFrame of shape (n_rows, 19)
        The features of `make_shop_search`, and ``small_seller``.
    log : pandas.DataFrame
        What was recorded: ``qid``, ``shown_at``, ``position`` (missing if not shown), the
        ``logged_score`` that the order came from, and the labels ``click``, ``revenue``,
        ``relevance`` (missing if not judged), ``price`` and ``small_seller``.
    truth : pandas.DataFrame
        What was not: each row's ``propensity``, the ``relevance`` of all rows, and the expected
        ``click`` and the ``revenue`` of a row that is seen.

    Examples
    --------
    >>> from skmlltr.datasets import make_shop_log
    >>> X, log, truth = make_shop_log(100, random_state=0)
    >>> list(truth.columns)
    ['propensity', 'relevance', 'click', 'revenue']
    """
    if logging_ranker not in _LOGGING_RANKERS:
        raise ValueError(
            f"logging_ranker must be one of {list(_LOGGING_RANKERS)}, got {logging_ranker!r}."
        )
    for name, value, least, most in [
        ("position_bias", position_bias, 0, 10),
        ("logging_noise", logging_noise, 0, np.inf),
        ("judged_fraction", judged_fraction, 0, 1),
        ("n_shown", 1 if n_shown is None else n_shown, 1, np.inf),
    ]:
        if not (isinstance(value, Real) and np.isfinite(float(value)) and least <= value <= most):
            raise ValueError(f"{name} must be a number from {least} to {most}, got {value!r}.")
    if isinstance(random_state, np.random.RandomState):  # NumPy takes one only from 2.2
        random_state = int(random_state.randint(2**31 - 1))
    rng = np.random.default_rng(random_state)
    X, y, qid = make_shop_search(n_queries, random_state=rng)
    n_rows = len(qid)

    # Small sellers have few reviews, and ship for themselves.
    odds = expit(0.8 - 0.7 * np.log1p(X["review_count"]) - 1.5 * X["own_warehouse"])
    X["small_seller"] = (rng.random(n_rows) < odds).astype(np.float32)
    scores = _LOGGING_RANKERS[logging_ranker](X).to_numpy(np.float64)
    noise = logging_noise * scores.std() * rng.standard_normal(n_rows)
    position = Queries(qid).positions(scores + noise).astype(np.float64)
    shown = position <= (n_shown or np.inf)
    propensity = shown * position**-position_bias
    seen = rng.random(n_rows) < propensity

    bought = y["purchase"] > 0
    appeal = _CLICK_CHANCES[y["relevance"].astype(int)]
    seconds = np.sort(rng.integers(_DAYS * 24 * 3600, size=n_queries))
    log = {
        "qid": qid,
        "shown_at": _START + seconds[qid],
        "position": np.where(shown, position, np.nan),
        "logged_score": scores,
        "click": (seen & (bought | (rng.random(n_rows) < appeal))).astype(np.float64),
        "revenue": seen * y["revenue"],
        "relevance": y["relevance"].where((rng.random(n_queries) < judged_fraction)[qid]),
        "price": X["price"].astype(np.float64).round(2),
        "small_seller": X["small_seller"].astype(np.float64),
    }
    truth = {
        "propensity": propensity,
        "relevance": y["relevance"],
        "click": np.where(bought, 1, appeal),
        "revenue": y["revenue"],
    }
    return X, pd.DataFrame(log), pd.DataFrame(truth)
