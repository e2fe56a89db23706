"""Values and gradients against the plain formula in float64."""

import math

import pytest
import torch

from benchmarks.sigreg_formula import Formula
from lejepa import SIGReg, closed_forms, sigreg
from lejepa._kernels import cpu
from lejepa._kernels.backends import set_backend
from lejepa._losses.sigreg import slice_statistics
from tests.sigreg.support import (
    assert_near,
    errors,
    next_directions,
    normal,
    reference,
    unit_columns,
    value_and_gradient,
)

TOLERANCES = {torch.float32: 1e-5, torch.float64: 1e-12}
# Each crosses an edge of the kernels: lanes, folded samples, runs, parts or panel depth.
SHAPES = [
    ((1, 1), 1),
    ((8, 3), 2),
    ((512, 64), 256),
    ((3, 77, 5), 17),
    ((2, 3, 9, 130), 65),
    ((2, 1100, 2), 33),
    ((7, 1100), 1030),
    ((100_000, 2), 3),
]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("shape", "slices"), SHAPES)
@pytest.mark.parametrize("backend", ["fast", "plain"])
def test_matches_the_formula(shape, slices, dtype, backend):
    set_backend(backend)
    h, directions = normal(*shape, dtype=dtype), unit_columns(shape[-1], slices, dtype)
    results = value_and_gradient(sigreg, h, directions)
    assert [result.dtype for result in results] == [dtype, dtype]
    assert_near(results, reference(h, directions), TOLERANCES[dtype])


@pytest.mark.parametrize(("knots", "t_max"), [(2, 1.0), (5, 5), (18, 2.7), (513, 8.0)])
def test_other_rules(knots, t_max):
    h, directions = normal(200, 6) * 1.5 + 0.3, unit_columns(6, 20)
    results = value_and_gradient(sigreg, h, directions, knots, t_max)
    assert_near(results, reference(h, directions, knots, t_max))


@pytest.mark.parametrize("scale", [1e-6, 1e-2, 5, 100])
def test_far_from_unit_scale_it_is_as_exact_as_the_formula(scale):
    h, directions = normal(512, 64) * scale, unit_columns(64, 256)
    exact = reference(h, directions)
    ours = errors(value_and_gradient(sigreg, h, directions), exact)
    eager = errors(value_and_gradient(Formula(), h, directions), exact)
    assert all(a <= max(2 * b, 2e-6) for a, b in zip(ours, eager, strict=True))


@pytest.mark.parametrize("scale", [1e10, 1e30])
def test_huge_input_stays_finite(scale):
    value, gradient = value_and_gradient(SIGReg(seed=0), normal(64, 4) * scale)
    assert 0 < value < 4 * 64 * math.sqrt(math.tau)
    assert gradient.isfinite().all()


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("slices", [1, 100])
def test_nan_in_gives_nan_out(bad, slices):
    h = normal(2, 70, 3)
    h[1, 69, 2] = bad
    value, gradient = value_and_gradient(SIGReg(n_slices=slices, seed=0), h)
    assert value.isnan()
    assert gradient[1].isnan().all()


@pytest.mark.parametrize(("dtype", "rounding"), [(torch.bfloat16, 4e-3), (torch.float16, 5e-4)])
@pytest.mark.parametrize("autocast", [False, True])
def test_half_precision_accumulates_in_float32(dtype, rounding, autocast):
    # 257 samples, which bfloat16 would count as 256.
    h, module = (normal(257, 16) * 0.5).to(dtype), SIGReg(seed=0).to(dtype)
    exact = reference(h, next_directions(module, 16))
    with torch.autocast("cpu", dtype=dtype, enabled=autocast):
        value, gradient = value_and_gradient(module, h)
    assert (value.dtype, gradient.dtype) == (torch.float32, dtype)
    assert_near([value], exact[:1])
    assert_near([gradient], exact[1:], rounding)


@pytest.mark.parametrize("backend", ["fast", "plain"])
def test_each_back_end_ignores_autocast(backend):
    set_backend(backend)
    h, directions = normal(2, 3, 50, 9), unit_columns(9, 11)
    with torch.autocast("cpu"):
        results = value_and_gradient(sigreg, h, directions)
    assert_near(results, reference(h, directions))


def test_non_contiguous_input():
    directions = unit_columns(7, 40)[:, ::2]
    for h in normal(30, 4, 7).transpose(0, 1), normal(7, 60).T[::2], normal(1, 7).expand(9, 7):
        assert_near(value_and_gradient(sigreg, h, directions), reference(h, directions))


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("transposed", [False, True])
def test_matmul_on_random_shapes(dtype, transposed):
    generator = torch.Generator().manual_seed(0)
    shapes = (2 ** (torch.rand(60, 3, generator=generator) * 8)).long().tolist()
    for rows, depth, columns in [*shapes, (3100, 3, 70), (100, 2100, 70), (13, 2100, 3)]:
        a, b = normal(rows, depth, dtype=dtype), normal(depth, columns, seed=1, dtype=dtype)
        product = cpu.matmul(a, b.T if transposed else b, transposed)
        assert_near([product], [a.double() @ b.double()], TOLERANCES[dtype])


def test_first_and_second_derivatives():
    h = normal(2, 5, 3, dtype=torch.float64).requires_grad_()
    directions = unit_columns(3, 4, torch.float64).requires_grad_()
    modes = {"check_batched_grad": True, "check_forward_ad": True}
    assert torch.autograd.gradcheck(sigreg, (h, directions), **modes)
    assert torch.autograd.gradgradcheck(sigreg, (h, directions), fast_mode=True)
    assert torch.autograd.gradcheck(lambda a: sigreg(h.detach(), a), directions)
    assert torch.autograd.gradgradcheck(lambda h: SIGReg(n_slices=3, seed=0)(h), h, fast_mode=True)


def test_a_kept_graph_gives_the_same_gradient_again():
    h = normal(2, 40, 5).requires_grad_()
    value = SIGReg(seed=0)(h)
    first, *later = (
        torch.autograd.grad(value, h, retain_graph=keep)[0] for keep in (True, True, False)
    )
    assert all(torch.equal(first, gradient) for gradient in later)


def test_directions_that_depend_on_the_embedding():
    h = normal(6, 3, dtype=torch.float64).requires_grad_()
    expected = torch.autograd.grad(Formula(dtype=torch.float64)(h, h[:2].T), h)
    assert_near(torch.autograd.grad(sigreg(h, h[:2].T), h, create_graph=True), expected, 1e-12)


def test_function_transforms():
    h, directions = normal(3, 20, 4), unit_columns(4, 5)
    each = torch.func.vmap(torch.func.grad(sigreg), (0, None))(h, directions)
    assert_near([each / 6], reference(h, directions)[1:])
    assert_near([torch.func.grad(SIGReg(seed=0))(h) / 2], value_and_gradient(SIGReg(seed=0), h)[1:])


def test_views_are_scored_alone_unless_pooled():
    h = normal(256, 512).expand(8, -1, -1)
    alone, gradient = value_and_gradient(SIGReg(seed=0), h)
    assert alone == pytest.approx(1.05, abs=0.2)
    assert SIGReg(pool_views=True, seed=0)(h) == pytest.approx(8 * float(alone), rel=1e-5)
    assert (gradient.flatten(1).norm(dim=1) > 0).all()


def test_sample_dim_names_the_axis_that_would_be_refused():
    collapsed = torch.zeros(256, 4, 8)
    with pytest.raises(ValueError, match=r"axis 0.*sample_dim=0"):
        SIGReg()(collapsed)
    assert SIGReg(sample_dim=0)(collapsed) == pytest.approx(closed_forms.collapse_value(256))
    assert SIGReg(sample_dim=-2)(collapsed) == pytest.approx(closed_forms.collapse_value(4))
    assert SIGReg(pool_views=True)(collapsed) == pytest.approx(closed_forms.collapse_value(1024))
    h, directions = normal(64, 3, 2, 5), unit_columns(5, 7)
    assert sigreg(h, directions, sample_dim=0) == sigreg(h.permute(1, 2, 0, 3), directions)


def test_the_short_last_batch_of_an_epoch_is_not_mistaken_for_views():
    module = SIGReg()
    module(normal(20, 64, 8))
    assert module(normal(20, 3, 8)).isfinite()
    with pytest.raises(ValueError, match="sample_dim"):
        module(normal(64, 3, 8))


def test_slice_statistics_are_the_terms_of_the_mean():
    h, directions = normal(2, 3, 40, 5), unit_columns(5, 7)
    each = slice_statistics((h @ directions).split(15, dim=2))
    assert each.shape == (6, 7)
    assert_near([each[5, 4]], [sigreg(h[1, 2], directions[:, 4:5])])


def test_known_values():
    value, gradient = value_and_gradient(SIGReg(seed=0), torch.zeros(1000, 4))
    assert value == pytest.approx(402.048, rel=1e-5)
    assert closed_forms.collapse_value(1000) == pytest.approx(402.048, rel=1e-5)
    assert not gradient.any()
    assert closed_forms.gaussian_mean() == pytest.approx(1.052464, abs=1e-6)
    pooled = closed_forms.gaussian_mean(pooled_views=2, correlation=0.9025)
    assert pooled == pytest.approx(1.8958, abs=1e-4)
    many_views = normal(4000, 16, 8)
    assert SIGReg(seed=0, n_slices=8, sample_dim=1)(many_views) == pytest.approx(1.0525, abs=0.03)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: SIGReg()(torch.ones(5)), ValueError, "samples on the second-to-last"),
        (lambda: SIGReg()(torch.ones(0, 3)), ValueError, "empty"),
        (lambda: SIGReg()(torch.ones(0, 4, 3)), ValueError, "empty"),
        (lambda: SIGReg()(torch.ones(4, 0)), ValueError, "empty"),
        (lambda: SIGReg()(torch.ones(4, 3).long()), TypeError, "floating-point"),
        (lambda: SIGReg()(torch.ones(4, 3).cfloat()), TypeError, "floating-point"),
        (lambda: SIGReg()([torch.ones(4, 3)]), TypeError, "not list"),
        (lambda: sigreg(torch.ones(4, 3), torch.ones(5, 3)), ValueError, r"\(3, slices\)"),
        (lambda: sigreg(torch.ones(4, 3), torch.ones(3, 0)), ValueError, r"\(3, slices\)"),
        (lambda: sigreg(torch.ones(4, 1), torch.ones(1, 1, device="meta")), ValueError, "meta"),
        (lambda: sigreg(torch.ones(4, 1), torch.ones(1, 1), 1), ValueError, "knots"),
        (lambda: SIGReg(knots=10**9), ValueError, "knots"),
        (lambda: SIGReg(knots=17.5), TypeError, "knots"),
        (lambda: SIGReg(sample_dim=1)(torch.ones(4, 3)), ValueError, "before the last"),
        (lambda: SIGReg(sample_dim=-3)(torch.ones(4, 3)), ValueError, "before the last"),
        (lambda: SIGReg(n_slices=0), ValueError, "n_slices"),
        (lambda: SIGReg(t_max=math.nan), ValueError, "t_max"),
        (lambda: SIGReg(group=-100), TypeError, "holds this rank"),
        (lambda: SIGReg(seed=0.5), TypeError, "seed"),
        (lambda: closed_forms.gaussian_mean(1), ValueError, "knots"),
        (lambda: closed_forms.gaussian_mean(correlation=2), ValueError, "correlation"),
        (lambda: closed_forms.collapse_value(0), ValueError, "samples"),
        (lambda: closed_forms.sphere_integral(torch.ones(100_001, 1)), ValueError, "100000"),
        (lambda: closed_forms.sphere_integral(torch.ones(2, 1) / 0), ValueError, "infinity"),
    ],
)
def test_bad_input_names_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
