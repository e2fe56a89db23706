import math

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional

import lejepa
from benchmarks.losses import FORMULAS, infonce
from lejepa._losses import blockwise, objectives
from tests.sigreg.support import assert_near, value_and_gradient

LOSSES = [
    lejepa.alignment_loss,
    lejepa.whitened_alignment_loss,
    lejepa.whitening_loss,
    lejepa.infonce_loss,
]


@pytest.fixture(autouse=True, params=["plain", "closed_form"])
def path(request, monkeypatch):
    """Every test runs on both paths, whatever the size of its batch."""
    for name in objectives._IS_LARGE:
        monkeypatch.setitem(objectives._IS_LARGE, name, lambda h: request.param == "closed_form")


def views(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def test_alignment_of_two_views_is_a_quarter_of_the_mean_squared_step():
    h = views(2, 50, 3)
    step = (h[0] - h[1]).square().sum(1).mean()
    assert lejepa.alignment_loss(h) == pytest.approx(step / 12)


@pytest.mark.parametrize(("width", "dtype"), [(2, torch.float64), (40, torch.float32)])
def test_whitened_alignment_does_not_reward_collapse(width, dtype):
    h = views(1, 200, width, dtype=dtype).repeat(3, 1, 1)
    assert lejepa.whitened_alignment_loss(h) < 1e-6
    h[..., 1] = 0.3
    h.requires_grad_()
    loss = lejepa.whitened_alignment_loss(h)
    loss.backward()
    assert loss.item() == pytest.approx(1 / width, rel=0.01)
    assert h.grad.isfinite().all()


def test_whitening_uses_the_unbiased_covariance_of_all_rows():
    h = views(2, 30, 3) * 2 + 1
    expected = (h.flatten(0, 1).T.cov() - torch.eye(3)).square().mean()
    assert lejepa.whitening_loss(h) == pytest.approx(expected)
    assert lejepa.whitening_loss(h.flatten(0, 1)) == pytest.approx(expected)


@pytest.mark.parametrize("sigma", [0.5, 1.0, 3.0])
def test_infonce_matches_its_definition_even_with_an_offset(sigma):
    h = (views(2, 20, 5) + 1000).float()
    logits = -(h[0, :, None] - h[1]).double().square().sum(2) / (2 * sigma**2)
    expected = sum(functional.cross_entropy(x, torch.arange(20)) for x in (logits, logits.T)) / 2
    assert lejepa.infonce_loss(h, sigma).item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("path", ["closed_form"], indirect=True)
def test_infonce_keeps_nothing_of_size_b_b(path):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        lejepa.infonce_loss(views(2, 64, 16).requires_grad_())
    assert max(sizes) < 64 * 64


@pytest.mark.parametrize("whitened", [False, True])
def test_lejepa_loss_is_the_convex_mix(whitened):
    h = views(3, 64, 4)
    alignment = lejepa.whitened_alignment_loss if whitened else lejepa.alignment_loss
    expected = 0.3 * lejepa.SIGReg(seed=5)(h) + 0.7 * alignment(h)
    assert lejepa.LeJEPALoss(0.3, whitened=whitened, seed=5)(h) == pytest.approx(expected)


def test_parts_another_regulariser_and_global_views():
    h = views(5, 64, 4)
    parts = lejepa.LeJEPALoss(0.3, regulariser=lejepa.whitening_loss, global_views=2).parts(h)
    assert parts.alignment == pytest.approx((h - (h[0] + h[1]) / 2).square().mean())
    assert parts.regulariser == lejepa.whitening_loss(h)
    assert parts.total == pytest.approx(0.3 * parts.regulariser + 0.7 * parts.alignment)


@pytest.mark.parametrize("whitened", [False, True])
def test_samples_first(whitened):
    def loss(h, **options):
        return lejepa.LeJEPALoss(whitened=whitened, pool_views=True, seed=0, **options)(h)

    h = views(256, 4, 3)
    assert loss(h, sample_dim=0) == loss(h.transpose(0, 1))
    with pytest.raises(ValueError, match="sample_dim=0"):
        loss(h)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blockwise, "_BLOCK_ELEMENTS", 20)
    monkeypatch.setattr(blockwise, "_FEWEST_ROWS", 3)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("samples", [4, 7])
def test_first_and_second_derivatives(loss, samples):
    h = views(2, samples, 3).requires_grad_()
    assert torch.autograd.gradcheck(loss, h, check_batched_grad=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(loss, h)


@pytest.mark.parametrize("formula", FORMULAS, ids=lambda formula: formula.__name__)
@pytest.mark.parametrize("shape", [(2, 1500, 100), (5, 700, 130), (2, 80, 33)], ids=str)
def test_blocks_match_the_plain_formula_and_float32_keeps_its_digits(formula, shape):
    loss = getattr(lejepa, f"{formula.__name__}_loss")
    h = (views(*shape) / 4 + views(*shape[1:]).flip(0) / 3)[: 2 if formula is infonce else None]
    assert_near(value_and_gradient(loss, h), value_and_gradient(formula, h), 1e-7)
    nearly_dependent = h / 100 + h[..., :1]
    for x in h, nearly_dependent:
        strided = (x + 100).float().mT.contiguous().mT
        assert_near(
            value_and_gradient(loss, strided), value_and_gradient(loss, strided.double()), 1e-4
        )


def test_infonce_of_one_pair_is_zero():
    value, gradient = value_and_gradient(lejepa.infonce_loss, views(2, 1, 3))
    assert not value
    assert not gradient.any()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_kept_graph_gives_the_same_gradient_again(loss):
    h = views(2, 9, 3).requires_grad_()
    value = loss(h)
    assert torch.equal(*(torch.autograd.grad(value, h, retain_graph=True)[0] for _ in range(2)))
    assert torch.equal(h, views(2, 9, 3))


@pytest.mark.parametrize("loss", LOSSES)
def test_wide_gradients_agree_under_compile_func_and_forward_mode(loss):
    h = views(2, 300, 96, dtype=torch.float32).requires_grad_()
    (expected,) = torch.autograd.grad(loss(h), h)
    (compiled,) = torch.autograd.grad(torch.compile(loss, fullgraph=True, backend="eager")(h), h)
    for gradient in (compiled, torch.func.grad(loss)(h)):
        assert (gradient - expected).norm() < 1e-5 * expected.norm()
    with forward_ad.dual_level():
        slope = forward_ad.unpack_dual(loss(forward_ad.make_dual(h.detach(), expected))).tangent
    assert slope.item() == pytest.approx(expected.square().sum().item(), rel=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_half_precision_under_autocast_is_computed_in_float32(loss):
    h = views(2, 257, 4, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        value = loss(h)
    assert value.dtype == torch.float32
    assert value.item() == pytest.approx(loss(h.double()).item(), rel=1e-5)


@pytest.mark.parametrize("loss", [*LOSSES, lejepa.LeJEPALoss(0.1, seed=0)])
def test_nan_meta_and_bad_input(loss):
    assert loss(torch.empty(2, 9, 3, device="meta")).is_meta
    h = views(2, 9, 3)
    h[1, 2, 0] = math.nan
    assert loss(h).isnan()
    with pytest.raises(TypeError, match="floating"):
        loss(torch.ones(2, 9, 3, dtype=torch.long))
    for shape in ((2, 0, 3), (9,)):
        with pytest.raises(ValueError, match="samples"):
            loss(torch.ones(shape))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lejepa.alignment_loss(views(1, 9, 3)), "2 views"),
        (lambda: lejepa.infonce_loss(views(3, 9, 3)), "exactly 2 views"),
        (lambda: lejepa.infonce_loss(views(2, 9, 3), 0), "sigma"),
        (lambda: lejepa.whitened_alignment_loss(views(2, 3, 3)), "more samples"),
        (lambda: lejepa.LeJEPALoss(1.5), "lamb"),
        (lambda: lejepa.alignment_loss(views(256, 2, 3)), "sample_dim=0"),
        (lambda: lejepa.LeJEPALoss(global_views=3)(views(2, 9, 3)), "has 2 views"),
        (lambda: lejepa.LeJEPALoss(global_views=2, whitened=True), "global_views"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
