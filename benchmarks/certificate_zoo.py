"""Encoders of Gaussian latents, good and bad, for `benchmarks.certificate`."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from scipy import signal

import lejepa
from lejepa._training.evaluation import embed_latents
from lejepa._training.job import WorldJob

RHO = 0.95


def latent_pairs(pairs, dim, rng, rho=RHO):
    z, noise = torch.from_numpy(rng.standard_normal((2, pairs, dim)))
    rho = torch.as_tensor(rho, dtype=torch.float64)
    return torch.stack((z, rho * z + (1 - rho**2).sqrt() * noise))


def latent_episodes(episodes, steps, dim, rng, rho=RHO):
    noise = rng.standard_normal((dim, episodes, steps))
    paths = []
    for kicks, r in zip(noise, np.broadcast_to(rho, dim), strict=True):
        kicks[:, 1:] *= math.sqrt(1 - r**2)
        paths.append(signal.lfilter([1], [1, -r], kicks))
    return torch.from_numpy(np.stack(paths, -1))


def _gaussian(z, *shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(z)


def turned(z, angle):
    first, second = z.chunk(2, -1)
    cos, sin = angle.cos(), angle.sin()
    return torch.cat((cos * first - sin * second, sin * first + cos * second), -1)


def twist(z, k):
    """Turn each plane by k times the length in that plane. The result is exactly Gaussian."""
    return turned(z, k * torch.hypot(*z.chunk(2, -1)))


def global_twist(z, k):
    """Turn every plane by k times the whole length."""
    return turned(z, k * z.norm(dim=-1, keepdim=True))


def fold(z, at):
    """Reflect the values below `at`."""
    return (z - at).abs()


def gaussian_fold(z):
    """|z|, mapped back to N(0, 1)."""
    return torch.special.ndtri((z.abs() / math.sqrt(2)).erf().clamp(1e-7, 1 - 1e-7))


def flip(z, below):
    """Change the sign of the small values, which keeps the law."""
    return torch.where(z.abs() < below, -z, z)


def saturation(z, gain):
    return (gain * z).tanh()


def quadratic(z, weight):
    return math.sqrt(1 - weight) * z + math.sqrt(weight / 2) * (z**2 - 1)


def network(z, gain, depth=1):
    """A random tanh network whose linear part is well conditioned."""
    dim = z.shape[-1]
    for layer in range(depth):
        frame = torch.linalg.qr(_gaussian(z, 4 * dim, dim, seed=layer))[0]
        z = (2 * gain * z @ frame.T + _gaussian(z, 4 * dim, seed=9)).tanh() @ frame
    return z


def ripple(z, weight, frequency):
    """Add sines along random directions. In many dimensions their sum looks like noise."""
    dim = z.shape[-1]
    waves = frequency * _gaussian(z, dim, 4 * dim) / math.sqrt(dim)
    mixing = _gaussian(z, 4 * dim, dim, seed=1) / math.sqrt(2 * dim)
    return z + math.sqrt(weight) * (z @ waves + 9 * _gaussian(z, 4 * dim, seed=2)).sin() @ mixing


def patch(z, size):
    """Right for most inputs, and noisy where the first latent is large."""
    return z + size * (z[..., :1] > 1) * (40 * z.roll(1, -1)).sin()


def normalised(z):
    return z * math.sqrt(z.shape[-1]) / z.norm(dim=-1, keepdim=True)


def harmonic(z):
    """The last latent is replaced by a function of the first."""
    return torch.cat((z[..., :-1], z[..., :1] ** 2), -1)


@dataclass(frozen=True)
class Member:
    """An encoder that is whitened and rotated at random, so that its axes give nothing away."""

    name: str
    dim: int
    raw: Callable
    rho: float | tuple[float, ...] = RHO

    @cached_property
    def _calibration(self):
        z = latent_pairs(max(400_000 // self.dim, 50_000), self.dim, np.random.default_rng(1))[0]
        h = self.raw(z.float()).double()
        values, vectors = torch.linalg.eigh(h.T.cov().view(self.dim, -1))
        rotation = torch.linalg.qr(_gaussian(h, self.dim, self.dim, seed=5))[0]
        matrix = vectors * values.rsqrt() @ rotation
        return matrix.float(), lejepa.recovery(z, h @ matrix).centred_error

    @property
    def error(self):
        """Measured on at least 50,000 latents of its own."""
        return self._calibration[1]

    def __call__(self, z):
        return self.raw(z.float()) @ self._calibration[0]


def _members(name, raw, dims, rho=RHO, **settings):
    label = " ".join([name, *(f"{value:.3g}" for value in settings.values())])
    return [Member(label, dim, partial(raw, **settings), rho) for dim in dims]


def formulas():
    spread = tuple(np.linspace(0.95, 0.92, 8).tolist())
    return [
        *_members("perfect", torch.clone, (1, 2, 8, 64)),
        *_members("twist", twist, (2, 8, 16, 32, 64), k=0.5),
        *_members("twist", twist, (2, 16), k=1),
        *_members("twist", twist, (2, 16), k=math.pi),
        *_members("twist", twist, (2, 16, 64), rho=0.7, k=0.5),
        *_members("global twist", global_twist, (8, 64), k=0.5),
        *_members("fold", fold, (1, 8, 64), at=-1.2),
        *_members("Gaussian fold", gaussian_fold, (1, 2, 16)),
        *_members("flip", flip, (1, 4, 16), below=0.5),
        *_members("saturation", saturation, (1, 4, 32), gain=1.4),
        *_members("sign", torch.sign, (2, 16)),
        *_members("quadratic", quadratic, (1, 2, 4, 16, 64), weight=0.11),
        *_members("network", network, (4, 16, 64), gain=2.5),
        *_members("network", network, (8,), gain=1.5, depth=3),
        *_members("ripple", ripple, (4, 16, 64), weight=0.2, frequency=1.5),
        *_members("patch", patch, (2, 32), size=0.5),
        *_members("normalised", normalised, (4, 32)),
        *_members("harmonic", harmonic, (2,), rho=(0.99, 0.8)),
        *_members("perfect", torch.clone, (8,), rho=spread),
        *_members("twist", twist, (8,), rho=spread, k=0.5),
    ]


def checkpoints(world, steps):
    """The default recipe's encoder on its way to a solution."""
    members = []

    def keep(trainer):
        if trainer.step in steps:
            raw = partial(embed_latents, copy.deepcopy(trainer.encoder), world)
            members.append(Member(f"{world.mixing} at step {trainer.step}", world.dim, raw))

    WorldJob(world, steps=max(steps), restarts=1, trial_steps=0).run(after_step=keep)
    return members


def zoo():
    return [
        *formulas(),
        *checkpoints(lejepa.World("spiral"), (30, 150, 600)),
        *checkpoints(lejepa.World("coupling", 8), (20, 200)),
        *checkpoints(lejepa.World("coupling", 64), (20, 200)),
    ]
