"""The judge alone, on figures whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest

from skmlltr._certify.certify import certify
from tests.certify.evaluations import evaluation, goal, ladder

DROPS = np.linspace(0.002, 0.05, 13)
# Just short of a candidate, which is the worst case.
TWO_PERCENT = goal(max_drop={"guarded": 0.0215})


def draws(count, make):
    return [make(np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("grouping", [None, "users", "copies"])
def test_ship_is_seldom_wrong_and_mostly_given(in_order, grouping):
    def chosen(rng):
        groups = np.arange(600) // 4 if grouping else None
        figures = ladder(rng, DROPS, 5 * DROPS + 0.02, 600, groups, noise=0.15)
        told = {grouping: groups} if grouping else {}
        return certify(evaluation(*figures, ladder=in_order, **told), TWO_PERCENT)

    shipped = [x.default for x in draws(100, chosen) if x.certificate.verdict == "ship"]
    assert len(shipped) > 85
    assert sum(DROPS[ranking - 1] > 0.0215 for ranking in shipped) <= 11


def test_returning_users_that_are_not_declared_break_the_limit():
    def drop(rng):
        figures = ladder(rng, DROPS, 5 * DROPS, groups=np.arange(600) // 20, noise=0.1)
        return DROPS[certify(evaluation(*figures, ladder=True), TWO_PERCENT).default - 1]

    assert sum(found > 0.0215 for found in draws(100, drop)) > 15


def test_many_unrelated_candidates_on_the_limit_seldom_pass():
    def passes(rng):
        reference = np.ones((300, 2))
        candidates = np.add(reference, [-0.0216, 0.5]) + rng.normal(0, 0.1, (25, 300, 2))
        return certify(evaluation(reference, list(candidates)), TWO_PERCENT).certificate.feasible

    assert sum(draws(100, passes)) <= 12


@pytest.mark.parametrize("in_order", [True, False])
def test_a_gain_that_is_noise_is_seldom_shipped(in_order):
    def certificate(rng):
        figures = ladder(rng, DROPS / 10, 0 * DROPS)
        return certify(evaluation(*figures, ladder=in_order), TWO_PERCENT).certificate

    found = draws(150, certificate)
    assert sum(x.verdict == "ship" for x in found) <= 7
    assert all((x.gain.interval[0] > 0) == (x.verdict == "ship") for x in found)
    assert {x.verdict for x in found if x.gain.change <= 0} == {"keep"}
    assert sum(x.verdict == "unclear" for x in found) > 60


def test_a_ladder_stops_at_its_first_failure():
    figures = ladder(np.random.default_rng(0), [0, 0.2, 0], [0.1, 0.2, 0.3])
    assert certify(evaluation(*figures, ladder=True), TWO_PERCENT).default == 1
    assert certify(evaluation(*figures), TWO_PERCENT).default == 3


def test_a_bolder_candidate_does_not_displace_one_as_good_whose_gain_is_certain():
    reference, (safer,) = ladder(np.random.default_rng(0), [0], [0.1])
    noisier = safer + np.outer(np.resize([2, -2], len(safer)), [0, 1])
    choice = certify(evaluation(reference, [safer, noisier], ladder=True), TWO_PERCENT)
    assert (choice.default, choice.certificate.verdict) == (1, "ship")


@pytest.mark.parametrize("drops", [[0.2, 0.3], [0.0, 0.01]])
def test_production_is_kept_without_a_gain_within_the_limits(drops):
    figures = ladder(np.random.default_rng(0), drops, [-0.1, -0.2] if drops[1] < 0.1 else [1, 2])
    choice = certify(evaluation(*figures, production=0), TWO_PERCENT)
    assert choice.default == 0
    assert (choice.certificate.verdict, choice.certificate.feasible) == ("keep", True)
    assert str(choice.certificate).startswith("Keep production")


def test_production_is_not_kept_if_it_lacks_what_was_asked():
    figures = ladder(np.random.default_rng(0), [-0.3], [-0.1])
    choice = certify(evaluation(*figures, production=0), goal(min_gain={"guarded": 0.2}))
    assert (choice.default, choice.certificate.feasible) == (1, True)
    assert choice.certificate.verdict == "keep"


@pytest.mark.parametrize(("bar", "verdict"), [(0.05, "ship"), (0.095, "unclear"), (0.15, "keep")])
def test_a_least_gain_raises_the_bar(bar, verdict):
    found = evaluation(*ladder(np.random.default_rng(1), [0], [0.1]))
    certificate = certify(found, goal(min_gain={"primary": bar})).certificate
    assert (certificate.verdict, certificate.limits) == (verdict, ())


@pytest.mark.parametrize(("drop", "status"), [(0, "holds"), (0.02, "unclear"), (0.05, "broken")])
def test_one_model_holds_breaks_or_is_unclear(drop, status):
    reference, (own,) = ladder(np.random.default_rng(1), [drop], [0.1])
    own[:, 0] += (1 - drop) * reference[:, 0].mean() - own[:, 0].mean()
    certificate = certify(evaluation(reference, [own]), TWO_PERCENT).certificate
    (limit,) = certificate.limits
    assert limit.status == status
    assert limit.reached == pytest.approx(own[:, 0].mean())
    assert limit.asked == pytest.approx((1 - 0.0215) * reference[:, 0].mean())
    assert certificate.gain.change == pytest.approx(own[:, 1].mean() / reference[:, 1].mean() - 1)
    content = json.loads(json.dumps(certificate.to_dict(), allow_nan=False))
    assert (content["n_queries"], content["limits"][0]["status"]) == (400, status)


@pytest.mark.parametrize(("n_rare", "holds"), [(3, False), (12, False), (300, True)])
def test_agreeing_on_a_few_rare_events_is_no_evidence(n_rare, holds):
    reference = np.zeros((400, 2))
    reference[:n_rare] = 1
    same, worst = np.add(reference, [0, 1]), 0 * reference
    certificate = certify(evaluation(reference, [same, worst]), TWO_PERCENT).certificate
    assert certificate.feasible == holds


def test_too_few_groups_are_named_as_the_cause():
    figures = ladder(np.random.default_rng(0), [0], [1])
    certificate = certify(evaluation(*figures, users=np.arange(400) % 5), TWO_PERCENT).certificate
    assert not certificate.feasible
    assert "too few independent queries" in str(certificate)
    assert certificate.to_dict()["n_users"] == 5


def by_segment(rng, segments, gains=5 * DROPS, routable=True, **roles):
    figures = ladder(rng, DROPS, gains, len(segments), noise=0.05)
    routable = list(range(segments.max() + 1)) if routable else []
    return evaluation(*figures, segments=segments, routable=routable, **roles)


@pytest.mark.parametrize("in_order", [True, False])
def test_each_segment_gets_its_own_candidate_and_an_unseen_one_the_safest(in_order):
    found = by_segment(np.random.default_rng(0), np.arange(3000) % 3, ladder=in_order)
    choice = certify(found, goal(max_drop={"guarded": {1: 0.009, "*": 0.04}}))
    drops = DROPS[choice.picks - 1]
    assert drops[1] < 0.009 < 0.03 < drops[0] < 0.04
    assert choice.default == choice.picks[1]
    assert [limit.segment for limit in choice.certificate.limits] == [1, 0, 2]


def test_segments_that_are_no_feature_share_the_tightest_candidate():
    found = by_segment(np.random.default_rng(0), np.arange(3000) % 3, routable=False)
    picks = certify(found, goal(max_drop={"guarded": {1: 0.009, "*": 0.04}})).picks
    assert len(set(picks)) == 1
    assert DROPS[picks[0] - 1] < 0.009


def test_twenty_segments_hold_at_once_and_their_luck_is_no_gain():
    def choice(rng):
        found = by_segment(rng, np.arange(2000) % 20, gains=0 * DROPS, ladder=True)
        return certify(found, goal(max_drop={"guarded": {"*": 0.0215}}))

    found = draws(40, choice)
    assert sum(x.certificate.feasible and DROPS[x.picks.max() - 1] > 0.0215 for x in found) <= 6
    assert sum(x.certificate.verdict == "ship" for x in found) <= 3
    assert sum(x.certificate.feasible for x in found) > 35


def test_small_segments_are_judged_together_unless_they_are_named():
    segments = np.concatenate([np.zeros(900, dtype=int), 1 + np.arange(117) % 39])
    found = by_segment(np.random.default_rng(0), segments, production=0, ladder=True)
    choice = certify(found, goal(max_drop={"guarded": {7: 0.03, "*": 0.03}}))
    certificate = choice.certificate
    assert [limit.segment for limit in certificate.limits] == [7, 0, "the rest"]
    assert certificate.pooled_segments == tuple(sorted(set(range(1, 40)) - {7}))
    assert choice.picks[7] == 0  # three queries can certify only production itself
    assert certificate.verdict == "ship"


def test_a_segment_without_held_out_queries_is_named_and_gets_the_safest_trade_off():
    found = by_segment(np.random.default_rng(0), np.repeat([0, 2], 500), production=0, ladder=True)
    choice = certify(found, goal(max_drop={"guarded": pd.Series({0: 0.01, "*": 0.05})}))
    assert choice.picks[1] == choice.picks[0] < choice.picks[2]
    assert choice.certificate.notes == ("Not judged, since they have no held-out query: 1.",)


def test_a_few_small_markets_do_not_hide_behind_the_largest():
    segments = np.concatenate([np.zeros(900, dtype=int), 1 + np.arange(30) % 3])
    found = by_segment(np.random.default_rng(0), segments, production=0, ladder=True)
    certificate = certify(found, goal(max_drop={"guarded": {"*": 0.03}})).certificate
    assert certificate.pooled_segments == (1, 2, 3)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_drop": {"guarded": {9: 0.1}}}, "names the segment 9"),
        ({"max_drop": {"guarded": {"DE": 0.1}}}, "names the segment 'DE'"),
        ({"max_drop": {"guarded": {0: 2}}}, "share below 1"),
        ({"min_gain": {"guarded": -0.1}}, "non-negative"),
        ({"at_least": {"guarded": 2}, "at_most": {"guarded": 1}}, "above at_most"),
    ],
)
def test_bad_limits_name_their_cause(limits, message):
    found = by_segment(np.random.default_rng(0), np.arange(300) % 3)
    with pytest.raises(ValueError, match=message):
        certify(found, goal(**limits))


def test_a_notebook_shows_a_label_as_text():
    found = by_segment(np.random.default_rng(0), np.arange(300) % 2)
    found.sample.segments[:] = ["<script>", "b"]
    html = certify(found, goal(max_drop={"guarded": {"*": 0.1}})).certificate._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
