"""The vector polynomials, against NumPy's functions in extended precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import distal
from distal import ops
from distal.formulas.expression import apply

each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def through_a_kernel(function, values):
    measure = distal.Measure("function", term=lambda _, y: function(y))
    return distal.cdist(np.zeros((1, 1), values.dtype), values[:, None], measure, undefined=np.nan)[0]


def over_the_range(dtype):
    limits = np.finfo(dtype)
    exponents = np.random.default_rng(0).uniform(np.log2(limits.smallest_subnormal), limits.maxexp - 1, 4000)
    return np.concatenate([np.exp2(exponents), 1 + np.linspace(-0.5, 1, 3001)]).astype(dtype)


@each_type
def test_log_is_within_a_few_ulps_from_subnormals_up(dtype):
    values = over_the_range(dtype)
    assert_allclose(through_a_kernel(ops.log, values), np.log(values.astype(np.longdouble)), 4 * np.finfo(dtype).eps)


@each_type
def test_exp_is_within_a_few_ulps(dtype):
    reach = np.log(np.finfo(dtype).max) - 2
    values = np.linspace(-reach, reach, 5001).astype(dtype)
    assert_allclose(through_a_kernel(ops.exp, values), np.exp(values.astype(np.longdouble)), 4 * np.finfo(dtype).eps)


@each_type
def test_atan_is_within_a_few_ulps(dtype):
    values = np.concatenate([over_the_range(dtype), -over_the_range(dtype), [0]]).astype(dtype)
    assert_allclose(through_a_kernel(ops.atan, values), np.arctan(values.astype(float)), 4 * np.finfo(dtype).eps)


@each_type
@pytest.mark.parametrize("p", [0.3, 1.5, 2.7, 7, -1.25])
def test_powers(dtype, p):
    values = np.geomspace(1e-4, 1e4, 999).astype(dtype)
    assert_allclose(through_a_kernel(lambda y: y**p, values), values.astype(float) ** p, 40 * np.finfo(dtype).eps)


@each_type
def test_the_ends_of_each_range(dtype):
    assert_array_equal(through_a_kernel(ops.log, np.array([0, -1, 1], dtype)), [-np.inf, np.nan, 0])
    assert_array_equal(through_a_kernel(ops.exp, np.array([-1e5, 0, 1e5], dtype)), [0, 1, np.inf])
    assert_array_equal(through_a_kernel(lambda y: y**2.7, np.array([0, 1, -1], dtype)), [0, 1, np.nan])


@each_type
def test_square_roots_are_rounded_as_the_instruction_rounds_them(dtype):
    whole = np.arange(20_000, dtype=dtype)
    values = np.concatenate([over_the_range(dtype), whole, whole**2, [-1]]).astype(dtype)
    values = values[(values <= 0) | (values > np.finfo(dtype).smallest_normal ** 0.9)]
    with np.errstate(invalid="ignore"):
        assert_array_equal(through_a_kernel(ops.sqrt, values), np.sqrt(values))
    tiny = np.finfo(dtype).smallest_subnormal * whole
    assert_allclose(through_a_kernel(ops.sqrt, tiny), np.sqrt(tiny), np.finfo(dtype).eps)


@each_type
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_are_within_a_few_ulps_near_their_zeros_and_for_huge_angles(dtype, name):
    values = np.concatenate([over_the_range(dtype), np.linspace(-40, 40, 4001), np.arange(-999, 999) * (np.pi / 2)])
    values, limits = values.astype(dtype), np.finfo(dtype)
    expected = getattr(np, name)(values.astype(np.longdouble))
    assert_allclose(through_a_kernel(getattr(ops, name), values), expected, 4 * limits.eps, limits.smallest_subnormal)


@each_type
def test_the_inverse_haversine_is_within_a_few_ulps(dtype):
    small = np.geomspace(1e-30, 0.5, 999)
    values = np.concatenate([small, 1 - small, np.linspace(0, 1, 4001)]).astype(dtype).astype(np.longdouble)
    angles = through_a_kernel(lambda y: apply("archav", y), values.astype(dtype))
    assert_allclose(angles, 2 * np.arctan2(np.sqrt(values), np.sqrt(1 - values)), 4 * np.finfo(dtype).eps)
