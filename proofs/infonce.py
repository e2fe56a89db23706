"""What InfoNCE learns in the Gaussian world: the pointwise mutual information of a pair."""

import math

import sympy as sp

import lejepa
from proofs._gaussian import density, eta, expect, rho, x, z, z_next
from proofs._shipped import column
from proofs._steps import equal, holds, main, matches

y = sp.Symbol("z′", real=True)
PMI = (2 * rho * z * y - rho**2 * (z**2 + y**2)) / (2 * (1 - rho**2)) - sp.log(1 - rho**2) / 2


def derive_pointwise_mutual_information():
    """log p(z′ | z)/p(z′) is a squared distance with σ² = (1 − ρ²)/ρ, plus terms in one view."""
    deviation = sp.Symbol("s", positive=True)
    noise = (y - rho * z) / deviation
    step = equal(
        "The density of z′ = ρz + sη given z, with s² = 1 − ρ², by a change of variables",
        density.subs(x, noise) * sp.Derivative(noise, y),
        density.subs(x, noise) / deviation,
    )
    ratio = sp.expand_log(sp.log(step / density.subs(x, y)), force=True)
    variance = 1 - rho**2
    ratio = ratio.subs(sp.log(deviation), sp.log(variance) / 2).subs(deviation**2, variance)
    equal("Its log ratio to the density of z′", ratio, PMI)
    equal(
        "The views meet only in the distance. A distance critic lacks the other terms",
        PMI,
        -((z - y) ** 2) / (2 * variance / rho)
        + rho * (z**2 + y**2) / (2 * (1 + rho))
        - sp.log(variance) / 2,
    )
    equal(
        "Its mean is the mutual information",
        expect(PMI.subs(y, z_next), z, eta),
        -sp.log(variance) / 2,
    )

    first, second, sigma = (-1, 0, 2), (-2, 1, 3), math.sqrt((1 - 0.8**2) / 0.8)
    critic = (PMI - rho * (z**2 + y**2) / (2 * (1 + rho))).subs(rho, 0.8)
    odds = sp.Matrix([[sp.exp(critic.subs({z: a, y: b})) for b in second] for a in first])
    losses = [sp.log(sum(o.row(i)) / o[i, i]) for o in (odds, odds.T) for i in range(3)]
    views = column(first + second).view(2, 3, 1)
    matches(
        "The package's loss at that σ is the cross-entropy of the PMI without those terms",
        sum(losses) / 6,
        lejepa.infonce_loss(views, sigma),
    )


def derive_optimal_critic():
    """Over all critics, InfoNCE is least when the logits are the PMI, plus any function of z."""
    marginal, conditional = (sp.symbols(f"{name}1:4", positive=True) for name in "pq")
    joint = [conditional[i] * sp.prod(marginal[:i] + marginal[i + 1 :]) for i in range(3)]
    ratios = [q / p for p, q in zip(marginal, conditional, strict=True)]
    equal(
        "One candidate comes from q = p(z′ | z), the rest from p. The chance that it is the first",
        joint[0] / sum(joint),
        ratios[0] / sum(ratios),
    )
    logits = sp.symbols("f1:4", real=True)
    total = sum(map(sp.exp, logits))
    loss = equal(
        "A critic's cross-entropy, averaged with those chances",
        sum(r / sum(ratios) * (sp.log(total) - f) for r, f in zip(ratios, logits, strict=True)),
        sp.log(total) - sum(r * f for r, f in zip(ratios, logits, strict=True)) / sum(ratios),
    )
    shift = sp.Symbol("c", real=True)
    best = {f: sp.log(r) + shift for f, r in zip(logits, ratios, strict=True)}
    for f in logits:
        equal(f"Its slope in {f} is 0 at log(q/p) + c", loss.diff(f).subs(best), 0)
    v = sp.Matrix(sp.symbols("v1:4", real=True))
    curvature = equal(
        "Its curvature along any v",
        v.dot(sp.hessian(loss, logits) * v),
        sum(sp.exp(logits[i] + logits[j]) * (v[i] - v[j]) ** 2 for i in range(3) for j in range(i))
        / total**2,
    )
    holds("That is never negative, so the point is a minimum", curvature.is_nonnegative)


if __name__ == "__main__":
    main()
