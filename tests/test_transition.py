import numpy as np
import pytest
import torch

import lejepa


def latents(count=300, **options):
    return lejepa.World(**options).sample(count, np.random.default_rng(0))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_the_loss_is_computed_in_at_least_float32(dtype):
    h = latents().to(dtype)
    with torch.autocast("cpu"):
        loss = lejepa.TransitionLoss()(h)
    assert loss.dtype == torch.promote_types(dtype, torch.float32)
    assert float(loss) == pytest.approx(float(lejepa.TransitionLoss()(h.double())), abs=1e-4)


@pytest.mark.parametrize(
    "degenerate",
    [torch.zeros_like, lambda z: z[..., :1].repeat(1, 1, 3), lambda z: z[:1].repeat(2, 1, 1)],
    ids=["constant", "rank one", "frozen"],
)
def test_degenerate_embeddings_stay_finite(degenerate):
    h = degenerate(latents()).requires_grad_()
    loss = lejepa.TransitionLoss()(h, actions=torch.ones(300, 1))
    loss.backward()
    assert loss.isfinite()
    assert h.grad.isfinite().all()
    assert lejepa.slow_axes(h).matrix.isfinite().all()


def test_nan_gives_nan():
    assert lejepa.TransitionLoss()(latents() * torch.nan).isnan()


def test_noise_holds_no_latent():
    assert lejepa.slow_axes(np.random.default_rng(0).normal(size=(2, 2000, 3))).found == 0


def test_steps_without_rivals_leave_the_count_open():
    z = latents(2000, mixing="twist", rho=[0.9999] * 3 + [0.9])
    assert lejepa.slow_axes(z / (z[1] - z[0]).std(0)).found is None


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((3, 50, 2), {}, r"shape \(2, samples, features\)"),
        ((2, 4, 2), {"actions": torch.ones(4, 1)}, "more than 4 samples"),
        ((2, 50, 2), {"actions": torch.ones(49, 1)}, "a row for each pair"),
        ((2, 50, 2), {"predicted": torch.ones(50, 1)}, "shape of h"),
    ],
)
def test_refusals(shape, options, cause):
    with pytest.raises(ValueError, match=cause):
        lejepa.TransitionLoss()(torch.ones(shape), **options)
