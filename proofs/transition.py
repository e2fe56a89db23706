"""The transition loss: why its contrast identifies the latents, and when slowness misleads."""

import sympy as sp
import torch

from lejepa._losses.transition import fit_step
from proofs._gaussian import eta, expect, rho, z, z_next
from proofs._shipped import column
from proofs._steps import equal, holds, let, main, matches


def derive_predecessor_posterior():
    """Which of several steps led to h′ is a softmax of squared errors, for any law of the state."""
    predictions = sp.symbols("p1:4", real=True)
    target, variance = sp.Symbol("h′", real=True), sp.Symbol("v", positive=True)
    densities = [
        sp.exp(-((target - p) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)
        for p in predictions
    ]
    posterior = let("Bayes' rule, with equally likely candidates", densities[0] / sum(densities))
    logits = [(target * p - p**2 / 2) / variance for p in predictions]
    for density, logit in zip(densities[1:], logits[1:], strict=True):
        equal(
            "The odds of a rival hold no density of the state",
            sp.expand_log(sp.log(sp.powsimp(density / densities[0])), force=True),
            logit - logits[0],
        )

    before, after = sp.Matrix([-2, 0, 2]), sp.Matrix([-1, -1, 2])
    fitted = let("The least-squares prediction", before * before.dot(after) / before.dot(before))
    error = let("Its mean squared error", (after - fitted).dot(after - fitted) / 3)
    losses = [
        -sp.log(
            posterior.subs({target: after[j], variance: error}).subs(
                dict(zip(predictions, [fitted[(j + k) % 3] for k in range(3)], strict=True))
            )
        )
        for j in range(3)
    ]
    shipped = fit_step(torch.stack((column(before), column(after)))).contrast()
    matches("The package's contrast is that cross-entropy", sum(losses) / 3, shipped, rtol=1e-7)


def derive_affine_optimum():
    """A smooth h whose critic gives the true posterior is affine, if the step forgets no latent.

    The two mixed derivatives below are then equal for all z and y. At one y that makes the Jacobian
    of h at z a fixed matrix times a constant invertible one, so it does not vary with z.
    """
    first, second = sp.symbols("z1:3", real=True), sp.symbols("y1:3", real=True)
    before, after = sp.Matrix(first), sp.Matrix(second)

    def mixed_derivative(h, h_next, slope, precision):
        error = h_next - slope * h
        logit = -error.dot(precision * error) / 2
        return sp.Matrix([logit]).jacobian(after).jacobian(before)

    a, b, c = sp.symbols("a b c", real=True)
    slope, precision = sp.Matrix(2, 2, sp.symbols("A1:5", real=True)), sp.Matrix([[a, b], [b, c]])
    h, h_next = (sp.Matrix([sp.Function(f"h{k}")(*v) for k in (1, 2)]) for v in (first, second))
    # Cross-entropy is least at the true posterior, which fixes the logit up to a function of y.
    equal(
        "The mixed derivative of the critic's logit, for the next latent y",
        mixed_derivative(h, h_next, slope, precision),
        h_next.jacobian(after).T * precision * slope * h.jacobian(before),
    )
    true = equal(
        "For the true step it is a constant matrix",
        mixed_derivative(before, after, slope, precision),
        precision * slope,
    )
    equal("It is invertible if the step's matrices are", true.det(), precision.det() * slope.det())


def derive_margin():
    """Slowness prefers the square of the slowest latent to latent k iff k's margin is below 1."""
    square, square_next = ((v**2 - 1) / sp.sqrt(2) for v in (z, z_next))
    unpredictable = equal(
        "The share of the square that a linear prediction misses",
        1 - expect(square * square_next, z, eta) ** 2,
        1 - rho**4,
    )
    fast = sp.Symbol("ρₖ", positive=True)
    margin = let("The margin of latent k", unpredictable / (1 - fast**2))
    equal(
        "It passes 1 where ρₖ passes ρ², which is Theorem 5's threshold",
        margin - 1,
        (fast - rho**2) * (fast + rho**2) / (1 - fast**2),
    )
    share = sp.Symbol("t", real=True)
    mixed = (1 - share) * fast + share * rho**2
    slope = equal(
        "The slope of log(1 − r²), as the share t of output k passes to the square",
        sp.log(1 - mixed**2).diff(share).subs(share, 0),
        2 * fast / (fast + rho**2) * (margin - 1),
    )
    holds("It is negative at ρ = (0.99, 0.8)", slope.subs({rho: 0.99, fast: 0.8}) < 0)


if __name__ == "__main__":
    main()
