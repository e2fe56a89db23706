"""Whether `certify` can mislead: `python -m benchmarks.certificate [PART ...] [--draws COUNT]`.

coverage  with the true ρ, how often `upper` covers the error, and how often it is withheld
zoo       with ρ read off the embedding or left out, how often a certificate is false
cases     single embeddings that once got a false statement; the simulators need gymnasium[mujoco]
demo      the demo's encoder, with ρ left out
speed     the audit's time
"""

import argparse
import math
from collections import Counter
from functools import partial

import numpy as np
import torch

import lejepa
from benchmarks import certificate_zoo as encoders
from benchmarks.certificate_zoo import RHO, latent_episodes, latent_pairs
from benchmarks.harness import hardware, side_by_side
from lejepa._metrics.certificate import Examination
from lejepa._metrics.estimates import pair_alignment
from lejepa._metrics.hermite import hermite_basis
from lejepa._metrics.limits import unaudited_limits
from lejepa._metrics.pairs import as_pairs
from lejepa._training.evaluation import embed_latents

# Coordinatewise h = a·z + b·Heₖ(z)/√k!, as (a, b, k). At N = 1 the sharp bound equals the error of
# "shrunk" and "quadratic", so they leave the limit no slack.
ENCODERS = {
    "shrunk": (0.85, 0.0, 2),
    "quadratic": (math.sqrt(0.99), 0.1, 2),
    "very quadratic": (0.9, 0.25 * math.sqrt(2), 2),
    "cubic": (1.0, 0.1, 3),
}
# (episodes or None, pairs or steps, N, ρ)
SAMPLES = (
    (None, 200, 1, RHO),
    (None, 2000, 1, RHO),
    (None, 2000, 2, 0.5),
    (None, 2000, 64, RHO),
    (10, 1000, 1, 0.99),
    (20, 500, 1, 0.99),
    (1, 10_000, 2, 0.99),
    (500, 10, 2, 0.99),
    (20, 250, 32, 0.9),
)


def table(*header):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |")


def read_off(h, h_next):
    return pair_alignment((h, h_next)).correlation.value


def upper_ratios(encoder, sample, draws):
    """`upper` over the true error, of shape (2, draws): without and with the latents."""
    (a, b, degree), (episodes, size, dim, rho) = encoder, sample
    rng = np.random.default_rng([dim, size, degree, round(100 * a)])
    uppers = []
    for _ in range(draws):
        if episodes:
            z = latent_episodes(episodes, size, dim, rng, rho)
        else:
            z = latent_pairs(size, dim, rng, rho)
        h = a * z + b * hermite_basis(z, degree)[..., degree]
        certify = partial(lejepa.certify, episodes=h) if episodes else partial(lejepa.certify, *h)
        uppers.append([certify(rho=rho, latents=known).upper for known in (None, z)])
    return np.transpose(uppers) / (dim * ((1 - a) ** 2 + b**2))


def coverage(draws=200):
    figures = "Covered", "Withheld", "Median ratio"
    table("Data", "N", "ρ", *figures, *(f"{name}, with latents" for name in figures))
    for sample in SAMPLES:
        ratios = np.hstack([upper_ratios(e, sample, draws // 4) for e in ENCODERS.values()])
        episodes, size, dim, rho = sample
        cells = [
            cell
            for r in ratios
            for cell in (
                f"{np.mean((r >= 1) & np.isfinite(r)):.1%}",
                f"{np.mean(np.isinf(r)):.1%}",
                f"{np.median(r):.2g}",
            )
        ]
        row(f"{episodes} × {size:,} steps" if episodes else f"{size:,} pairs", dim, rho, *cells)


def outcomes(member, draws):
    """For the true ρ, one read off and none, a count of each outcome in 20,000 pairs."""
    rng = np.random.default_rng([member.dim, *member.name.encode()])
    counts = [Counter(), Counter(), Counter()]
    for _ in range(draws):
        h = member(latent_pairs(20_000, member.dim, rng, member.rho))
        # This is all that `certify` does, with the measurements made once for the three.
        examination = Examination(as_pairs(*h, None))
        for count, rho in zip(counts, (member.rho, read_off(*h), None), strict=True):
            c = examination.certificate(rho)
            count[c.refusal or ("FALSE" if c.upper < member.error else "covered")] += 1
    return counts


def zoo(draws=20):
    table("Encoder", "N", "ρ", "Error / N", "True ρ", "ρ read off", "ρ left out")
    for member in encoders.zoo():
        cells = [
            ", ".join(f"{number} {outcome}" for outcome, number in count.most_common())
            for count in outcomes(member, draws)
        ]
        rho = member.rho if isinstance(member.rho, float) else f"{member.rho[-1]}–{member.rho[0]}"
        row(member.name, member.dim, rho, member.error / member.dim, *cells)


def _outcome(c):
    return c.refusal or f"{c.upper:.3g} for {c.live}"


def _simulated(name, dim, episodes):
    """Held-out embeddings of an encoder that was trained on a simulator's consecutive steps."""
    import gymnasium

    world, recordings = gymnasium.make(name), []
    world.action_space.seed(0)
    for seed in range(episodes):
        steps = [world.reset(seed=seed)[0]]
        for _ in range(world.spec.max_episode_steps - 1):
            steps.append(world.step(world.action_space.sample())[0])
        recordings.append(steps)
    x, held_out = torch.tensor(np.array(recordings), dtype=torch.float32).chunk(2)
    pairs = x[:, :-1].flatten(0, 1), x[:, 1:].flatten(0, 1)
    encoder = lejepa.train(pairs=pairs, dim=dim, steps=1000).encoder
    with torch.no_grad():
        h = encoder(held_out.flatten(0, 1)).view(len(held_out), -1, dim)
    return torch.stack((h[:, :-1].flatten(0, 1), h[:, 1:].flatten(0, 1)))


def cases():
    rng = np.random.default_rng(0)
    z, mixed = latent_pairs(20_000, 2, rng), latent_pairs(20_000, 2, rng, (0.99, 0.8))
    frame = torch.from_numpy(np.linalg.qr(rng.standard_normal((192, 2)))[0])
    embeddings = {
        **{f"twist {k:.3g}": (encoders.twist(z, k), None) for k in (math.pi, 1, 0.5)},
        "sign(z)": (z.sign(), None),
        "z₀ and its square": (
            torch.stack([encoders.quadratic(mixed[..., 0], w) for w in (0, 1)], -1),
            None,
        ),
        "2 outputs of 4 latents": (latent_pairs(20_000, 4, rng)[..., :2], RHO),
        "2 latents in 192 outputs": (z @ frame.T, RHO),
        "Pendulum, N = 2": (_simulated("Pendulum-v1", 2, 200), None),
        "Reacher, N = 6": (_simulated("Reacher-v5", 6, 800), None),
    }
    table("Embedding", "ρ", "With that ρ", "ρ left out")
    for name, (h, rho) in embeddings.items():
        rho = rho or read_off(*h)
        results = (lejepa.certify(*h, value) for value in (rho, None))
        row(name, f"{rho:.4f}", *map(_outcome, results))


def demo(draws=10):
    world, rng = lejepa.World("spiral"), np.random.default_rng(1)
    encoder = lejepa.train(world).encoder
    table("Error", "True ρ", "ρ left out", "Estimate of ρ")
    for _ in range(draws):
        z = world.sample(100_000, rng)
        h = embed_latents(encoder, world, z)
        given, left_out = (lejepa.certify(*h, rho) for rho in (world.rho, None))
        error = lejepa.recovery(z[0], h[0]).centred_error
        row(error, _outcome(given), _outcome(left_out), f"{left_out.rho or math.nan:.4f}")


def speed():
    print(hardware())
    table("Pairs", "N", "certify", "The bound alone", "dynamics")
    for pairs, dim in (100_000, 2), (10_000, 64), (100_000, 64), (1_000_000, 64):
        h = tuple(latent_pairs(pairs, dim, np.random.default_rng(0)).float())
        calls = {
            "certify": partial(lejepa.certify, *h, RHO),
            "bound": partial(unaudited_limits, h, None, RHO),
            "dynamics": partial(lejepa.dynamics, *h),
        }
        times = side_by_side(calls, seconds=0.3, rounds=3 if pairs < 1_000_000 else 1)
        row(f"{pairs:,}", dim, *(f"{time.median:.2g} s" for time in times.values()))


def main():
    parts = {part.__name__: part for part in (coverage, zoo, cases, demo, speed)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, help="for coverage, zoo and demo")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](*[arguments.draws] if arguments.draws and parts[name].__defaults__ else [])


if __name__ == "__main__":
    main()
