"""A simulated shop whose search results carry four competing labels."""

from numbers import Integral

import numpy as np
import pandas as pd
from scipy.special import expit


def make_shop_search(
    n_queries: int = 2000,
    *,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Simulate the search log of an online shop, with four labels that compete.

    The products that match a query best tend to be neither the dearest nor the nearest to the
    shopper, so no one ranking is best for every label. The shop is the same for every seed and
    size: another `random_state` draws a fresh test set.

    Parameters
    ----------
    n_queries : int, default=2000
        Number of searches. Each has 2 to 200 results, about 27 on average.
    random_state : int, RandomState, Generator or None, default=None
        Draws the sample.

    Returns
    -------
    X : pandas.DataFrame of shape (n_rows, 18)
        Named float32 features of the query, the shopper and the product.
    y : pandas.DataFrame of shape (n_rows, 4)
        ``relevance`` (grades 0 to 4), ``purchase`` (0 or 1, sparse), ``revenue`` (heavy-tailed,
        0 without a purchase) and ``fast_delivery`` (0 or 1).
    qid : ndarray of shape (n_rows,)
        The query of each row, counted from 0.

    Examples
    --------
    >>> from skmlltr.datasets import make_shop_search
    >>> X, y, qid = make_shop_search(100, random_state=0)
    >>> list(y.columns)
    ['relevance', 'purchase', 'revenue', 'fast_delivery']
    """
    if isinstance(n_queries, bool) or not isinstance(n_queries, Integral) or n_queries < 1:
        raise ValueError(f"n_queries must be a positive integer, got {n_queries!r}.")
    if isinstance(random_state, np.random.RandomState):  # NumPy takes one only from 2.2
        random_state = int(random_state.randint(2**31 - 1))
    rng = np.random.default_rng(random_state)
    sizes = np.clip(np.rint(rng.lognormal(3.1, 0.63, n_queries)), 2, 200).astype(np.int64)
    qid = np.repeat(np.arange(n_queries), sizes)

    def normal() -> np.ndarray:
        return rng.standard_normal(len(qid), dtype=np.float32)

    def by_query(values: np.ndarray) -> np.ndarray:
        return np.repeat(values.astype(np.float32), sizes)

    def happens(log_odds: np.ndarray) -> np.ndarray:
        return rng.random(len(qid), dtype=np.float32) < expit(log_odds)

    query_words = by_query(1 + rng.poisson(1.8, n_queries))
    usual_price = by_query(rng.lognormal(3.4, 0.6, n_queries))
    wealth = by_query(rng.standard_normal(n_queries))
    member = by_query(rng.random(n_queries) < 0.4)

    # What the features only hint at. Dear products match less, and close matches are
    # specialities, which are stored further away.
    match = normal()
    quality = normal()
    dearness = -0.35 * match + 0.25 * quality + 0.9 * normal()
    remoteness = 0.35 * match + 0.2 * dearness + 0.9 * normal()
    bulk = 0.4 * dearness + 0.9 * normal()

    discount = np.clip(0.15 * normal() - 0.03, 0, 0.7)
    price_ratio = np.exp(0.9 * dearness) * (1 - discount)
    price = np.maximum(np.round(usual_price * price_ratio, 2), 0.5)
    reviews = np.floor(np.exp(3 + 0.5 * quality - 0.4 * dearness + 1.2 * normal()))
    rating = 4 + 0.4 * quality + 1.5 * normal() / np.sqrt(1 + reviews)
    stock = np.floor(np.exp(2.3 - 0.3 * dearness + 1.3 * normal()))
    same_category = happens(0.8 + 1.2 * match)
    own_warehouse = happens(-0.2 - 0.5 * match)
    # Word overlap tells more for a long query, and meaning for a short one.
    wordiness = np.minimum(query_words, 5) / 5
    features = {
        "query_words": query_words,
        "shopper_spend": np.round(np.exp(4 + 0.6 * wealth), 2),
        "shopper_is_member": member,
        "title_match": expit(match + (1.3 - wordiness) * normal()),
        "description_match": np.exp(1.5 + 0.35 * (match + 1.2 * normal())),
        "semantic_similarity": np.tanh(0.4 + 0.3 * (match + (0.3 + wordiness) * normal())),
        "same_category": same_category,
        "price": price,
        "price_ratio": price_ratio,
        "discount": discount,
        "rating": np.round(np.clip(rating, 1, 5), 1),
        "review_count": reviews,
        "click_rate": expit(-3 + 0.3 * (match + quality - dearness) + 0.6 * normal()),
        "listing_age_days": np.floor(np.exp(5 + normal())),
        "stock": stock,
        "own_warehouse": own_warehouse,
        "distance_km": np.round(np.exp(5.3 + 0.8 * remoteness)),
        "weight_kg": np.exp(0.9 * bulk),
    }

    # A price far from the usual one marks an accessory or a bundle, not the product asked for.
    aptness = match + 0.4 * same_category + 0.15 * quality - 0.2 * dearness**2 + 0.45 * normal()
    relevance = np.digitize(aptness, [0.0, 0.8, 1.5, 2.2])
    fast_delivery = happens(
        -0.9
        - (1.6 - 0.7 * own_warehouse) * remoteness
        + 1.5 * own_warehouse
        - 1.2 * np.maximum(bulk - 0.5, 0)
        - 3 * (stock < 2)
    )
    # Wealthy shoppers mind the price less, members expect speed, and a discount sells only
    # what is wanted.
    purchase = happens(
        -3.6
        + 0.35 * np.minimum(relevance, 3)
        + 1.0 * quality
        - 0.4 * expit(-1.5 * wealth) * dearness
        + (0.3 + 0.8 * member) * fast_delivery
        + 3 * discount * (relevance > 0)
    )
    units = rng.geometric(0.8, len(qid))
    labels = {
        "relevance": relevance,
        "purchase": purchase,
        "revenue": np.round(price.astype(np.float64) * units * purchase, 2),
        "fast_delivery": fast_delivery,
    }
    return pd.DataFrame(features, dtype=np.float32), pd.DataFrame(labels, dtype=np.float64), qid
