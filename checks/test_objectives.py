"""The losses beside SIGReg."""

import math

import torch
from hypothesis import given
from hypothesis import strategies as st

import lejepa
from checks._sampling import examples, normal, orthogonal, rngs, seeds
from checks._tolerance import ROUNDING, STANDARD_ERRORS, assert_mean, assert_rounds_to
from lejepa._losses import formulas, plain_formulas
from lejepa._losses.plain_formulas import RIDGE
from lejepa.worlds import World

dims = st.integers(1, 6)
view_counts = st.integers(2, 4)


def correlated_views(rng, views, dim):
    return normal(rng, 24, dim) + rng.uniform(0.1, 1) * normal(rng, views, 24, dim)


def pooled_covariance(h):
    return torch.atleast_2d(h.flatten(0, 1).T.cov())


def ridge_effect(h):
    """The most that the ridge adds to whitened alignment: ridge·tr(T⁻¹·diag T)/N."""
    total = pooled_covariance(h)
    return RIDGE * float((total.inverse().diagonal() * total.diagonal()).mean()) + ROUNDING


@given(rngs, view_counts, dims)
def test_whitened_alignment_is_alignment_after_whitening(rng, views, dim):
    h = correlated_views(rng, views, dim)
    factor = torch.linalg.cholesky(pooled_covariance(h))
    expected = lejepa.alignment_loss(h @ factor.inverse().T)
    assert abs(lejepa.whitened_alignment_loss(h) - expected) <= ridge_effect(h)


@given(rngs, view_counts, dims, st.floats(-6, 6))
def test_whitened_alignment_is_affine_invariant(rng, views, dim, log_scale):
    h = correlated_views(rng, views, dim)
    matrix = orthogonal(rng, dim) * normal(rng, dim).exp() @ orthogonal(rng, dim)
    moved = 10**log_scale * (h @ matrix + 10 * normal(rng, dim))
    change = lejepa.whitened_alignment_loss(moved) - lejepa.whitened_alignment_loss(h)
    assert abs(change) <= max(ridge_effect(h), ridge_effect(moved))


@given(rngs, view_counts, dims)
def test_whitening_loss_is_the_mean_square_of_cov_minus_identity(rng, views, dim):
    h = correlated_views(rng, views, dim) + 3
    gap = pooled_covariance(h) - torch.eye(dim)
    assert_rounds_to(lejepa.whitening_loss(h), gap.square().sum() / dim**2)


@given(rngs, seeds, st.floats(0, 1))
def test_lejepa_is_a_convex_mix(rng, seed, lamb):
    h = correlated_views(rng, 2, 3)
    alignment = (h[1] - h[0]).square().sum(1).mean() / (4 * 3)
    expected = lamb * lejepa.SIGReg(seed=seed)(h) + (1 - lamb) * alignment
    assert_rounds_to(lejepa.LeJEPALoss(lamb, seed=seed)(h), expected)


@given(rngs, view_counts, dims)
def test_each_gradient_is_that_of_the_value(rng, views, dim):
    h = correlated_views(rng, views, dim).requires_grad_()
    for name in (
        "alignment",
        "whitened_alignment",
        "small_whitened_alignment",
        "whitening",
        "infonce",
    ):
        x = h[:2] if name == "infonce" else h
        closed_form, plain = (
            getattr(formulas, name)(x),
            getattr(plain_formulas, name.removeprefix("small_"))(x),
        )
        assert_rounds_to(closed_form, plain)
        assert_rounds_to(*(torch.autograd.grad(value, x)[0] for value in (closed_form, plain)))


def with_pmi_logits(z, rho):
    """An embedding whose logits at σ = 1 are the PMI: each view's own term gets its own axis."""
    own = rho / (1 + rho) * z.square().sum(-1)
    extra = torch.diag_embed((own.max() - own).sqrt().T).transpose(0, 1)
    return torch.cat((z * math.sqrt(rho / (1 - rho**2)), extra), -1)


@examples(3)
@given(rngs, st.floats(0.4, 0.7))
def test_infonce_is_least_at_the_pointwise_mutual_information(rng, rho):
    batches = World(rho=rho).sample(100 * 128, rng).double().view(2, 100, 128, 2).unbind(1)
    embeddings = [with_pmi_logits(z, rho) for z in batches]

    def losses(views, sigma=1.0):
        return torch.stack([lejepa.infonce_loss(h, sigma) for h in views])

    best = losses(embeddings)
    distance_only = losses(batches, math.sqrt((1 - rho**2) / rho))
    for other in losses(embeddings, 0.7), losses(embeddings, 1.5), distance_only:
        assert (other - best).mean() > STANDARD_ERRORS * (other - best).std() / math.sqrt(len(best))

    # log B − loss falls short of the mutual information by at most log(1 + χ²/B), by Jensen.
    information, chi_squared = -math.log(1 - rho**2), 1 / (1 - rho**2) ** 2 - 1
    estimates = math.log(128) - best
    shortfall = (information - estimates.mean()).clamp(0, math.log1p(chi_squared / 128))
    assert_mean(estimates, information - shortfall)
