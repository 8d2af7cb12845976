import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist

from skmlltr.model_selection._sweep.trade_offs import bounds_at, positions, preference_at

COSTS = np.array([[1.0, 900.0], [4.0, 200.0]])


@given(st.integers(1, 60), st.integers(2, 9))
def test_positions_are_distinct_points_between_the_corners(count, n_labels):
    spread = positions(count, n_labels)
    assert spread.shape == (count, n_labels)
    np.testing.assert_allclose(spread.sum(axis=1), 1)
    assert spread.min() >= 0
    assert pdist(np.vstack([spread, np.eye(n_labels)])).min() > 1e-3


def test_a_single_position_is_the_centre():
    np.testing.assert_allclose(positions(1, 4), 0.25)


def test_two_label_rays_are_at_equal_angles_between_the_baselines():
    rays = [1 / preference_at(position, COSTS) for position in positions(5, 2)]
    scaled = np.array([COSTS[0], *rays, COSTS[1]]) / COSTS.max(axis=0)
    steps = np.diff(np.arctan2(*scaled.T))
    np.testing.assert_allclose(steps, steps[0])


@given(
    arrays(float, (3, 3), elements=st.floats(0.1, 10)),
    arrays(float, 3, elements=st.floats(1e-3, 1e3)),
)
def test_a_position_is_free_of_units(costs, units):
    def weights(units):
        weighted = preference_at(np.array([0.5, 0.3, 0.2]), costs * units) * units
        return weighted / weighted.sum()

    np.testing.assert_allclose(weights(units), weights(np.ones(3)), rtol=1e-6)


def test_zero_costs_give_a_usable_preference():
    preference = preference_at(np.array([0.5, 0.5]), np.array([[0.0, 0.0], [1.0, 0.0]]))
    assert np.isfinite(preference).all()
    assert (preference > 0).all()


def test_two_label_bounds_are_equal_steps():
    bounds = np.array([bounds_at(at, COSTS, primary=0) for at in positions(6, 2)])
    assert np.isnan(bounds[:, 0]).all()
    np.testing.assert_allclose(bounds[:, 1], [800, 700, 600, 500, 400, 300])
