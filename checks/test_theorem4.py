"""Theorem 4: planning in a rotation of the latents is planning in the latents."""

import itertools
import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from checks._encoders import rhos
from checks._sampling import examples, normal, orthogonal, rngs, seeds
from checks._tolerance import ROUNDING, assert_rounds_to
from lejepa._experiments._control import System, feedback_cost, fit_system, lqr
from lejepa.worlds import OBSERVERS, World, coupling

dims, horizons, efforts = st.integers(2, 4), st.integers(1, 6), st.floats(0.1, 10)


def random_system(rng, dim):
    """Stable dynamics, so that each solve is well conditioned, with one action too few."""
    scales = torch.from_numpy(rng.uniform(0.5, 1, dim))
    return System(orthogonal(rng, dim) * scales, orthogonal(rng, dim)[:, 1:])


def distortion(rng, dim):
    """A map of determinant ±1 that is not orthogonal."""
    return orthogonal(rng, dim) * torch.logspace(-0.5, 0.5, dim).double() @ orthogonal(rng, dim)


def plan_through(matrix, system, effort, horizon, starts, rng):
    """Fit the dynamics of s = matrix·z and plan there. Return gains, values and true costs."""
    z, actions = normal(rng, 50, len(matrix)), normal(rng, 50, system.B.shape[1])
    model = fit_system(z @ matrix.T, actions, system.step(z, actions) @ matrix.T)
    gains, value = lqr(model, effort, horizon)
    seen = starts @ matrix.T
    paid = feedback_cost(system, gains, lambda z: z @ matrix.T, starts, effort)
    return gains, (seen @ value * seen).sum(1), paid


@given(rngs, dims, horizons, efforts)
def test_lqr_finds_the_least_cost(rng, dim, horizon, effort):
    system, start = random_system(rng, dim), normal(rng, dim)
    # The cost is ‖rows·(start, actions)‖², so least squares over all actions at once minimises it.
    unknowns = torch.eye(dim + horizon * (dim - 1), dtype=torch.float64)
    states, actions = [unknowns[:dim]], unknowns[dim:]
    for action in actions.split(dim - 1):
        states.append(system.A @ states[-1] + system.B @ action)
    rows = torch.cat([*states, effort**0.5 * actions])
    free, fixed = rows[:, dim:], rows[:, :dim] @ start
    least = (fixed - free @ free.pinverse() @ fixed).square().sum()
    gains, value = lqr(system, effort, horizon)
    assert_rounds_to(start @ value @ start, least)
    assert_rounds_to(feedback_cost(system, gains, lambda z: z, start[None], effort)[0], least)


@given(rngs, dims, horizons, efforts)
def test_lqr_agrees_under_rotations_and_not_under_other_maps(rng, dim, horizon, effort):
    system, starts, Q = random_system(rng, dim), normal(rng, 8, dim), orthogonal(rng, dim)
    gains, value = lqr(system, effort, horizon)
    least = (starts @ value * starts).sum(1)
    turned_gains, believed, paid = plan_through(Q, system, effort, horizon, starts, rng)
    assert_rounds_to(turned_gains @ Q, gains)
    assert_rounds_to(believed, least)
    assert_rounds_to(paid, least)
    *_, paid = plan_through(distortion(rng, dim), system, effort, horizon, starts, rng)
    assert (paid - least).sum() > ROUNDING * least.sum()


def action_values(step, states, actions, noises, horizon):
    """The least expected cost after each first action, by dynamic programming: (S, 2) → (S, A).

    Each state costs √‖s‖ and the last one ‖s‖², so the costs are invariant but not quadratic.
    """
    after = torch.stack([step(states, *move) for move in itertools.product(actions, noises)], 1)
    if horizon == 1:
        future = after.square().sum(-1)
    else:
        future = action_values(step, after.flatten(0, 1), actions, noises, horizon - 1).amin(1)
    stage = states.norm(dim=1, keepdim=True).sqrt() + actions.square().sum(1) / 10
    return stage + future.view(len(states), len(actions), len(noises)).mean(2)


@examples(10)
@given(rngs, seeds, rhos, rhos, st.floats(-3, 3), st.integers(1, 3))
def test_dynamic_programming_agrees_under_rotations_and_not_under_other_maps(
    rng, seed, first, second, turn, horizon
):
    """The true values come from the world's formula. The planner has only the package's samples."""
    world = World(
        "coupling", rho=(first, second), transition="steered", seed=seed, turn=turn, noise=0
    )
    starts, noises = normal(rng, 64, 2), 0.3 * normal(rng, 2, 2)
    actions = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]]).double() @ orthogonal(rng, 2)
    rho = torch.tensor([first, second], dtype=torch.float64)
    rotation = rho.new_tensor([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])

    def true_step(z, action, noise):
        return rho * (z @ rotation.T) + (3 - 3 * rho**2).sqrt() * (action + noise)

    def values_through(matrix):
        def encode(z):
            weights = OBSERVERS["coupling"](world).weights.double()
            return coupling(world.observe(z.double()), weights, inverse=True) @ matrix.T

        (z, z_next), taken = world.steps(200, rng)
        model = fit_system(encode(z), taken.double(), encode(z_next))
        return action_values(
            lambda s, action, noise: model.step(s, action + noise),
            encode(starts),
            actions,
            noises,
            horizon,
        )

    true = action_values(true_step, starts, actions, noises, horizon)

    def regret(values):
        return (true.gather(1, values.argmin(1, keepdim=True))[:, 0] - true.amin(1)).max()

    # The world's samples are in float32.
    turned, rounding = values_through(orthogonal(rng, 2)), 1e-4
    torch.testing.assert_close(turned, true, rtol=0, atol=rounding)
    assert regret(turned) <= 2 * rounding < regret(values_through(distortion(rng, 2)))
