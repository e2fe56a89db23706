"""The numbers that experiments compute themselves, against independent routes to them."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate, stats

from lejepa._experiments import _control, gennorm, mixings, planning, scaling
from lejepa._reports.experiments import bound as bound_report
from lejepa._reports.experiments import scaling as scaling_report
from lejepa._reports.tables import Table
from lejepa.worlds import World


def gaussian(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape))


def plan(encode):
    task = planning.Task(tasks=200, known_states=20_000)
    return planning.plan(encode, World(), task, np.random.default_rng(0))[0]


def test_a_rigid_motion_plans_like_the_oracle_and_a_warp_does_not():
    rotation = torch.linalg.qr(gaussian(2, 2)).Q
    oracle, warped = plan(lambda z: z), plan(lambda z: (2 * z).tanh())
    assert plan(lambda z: z @ rotation + 3) == pytest.approx(oracle)
    assert warped["lqr_cost"] > 1.1 * oracle["lqr_cost"]
    assert warped["straight_line_cost"] > 1.1 * oracle["straight_line_cost"]


def test_the_oracle_walks_an_even_straight_line():
    starts, goals = gaussian(2, 50, 2).clamp(-2, 2)
    axis = torch.linspace(-2, 2, 401, dtype=torch.float64)
    paths = _control.straight_paths(lambda z: z, torch.cartesian_prod(axis, axis), starts, goals, 4)
    least = (goals - starts).square().sum(1) / 4
    torch.testing.assert_close(_control.path_cost(paths), least, atol=5e-4, rtol=0)


@pytest.mark.parametrize("alpha", [0.25, 1, 2, 8])
def test_predicted_r2_matches_scipy(alpha):
    law = stats.gennorm(alpha)

    def integrand(u):
        return u * law.isf(stats.norm.sf(u)) / law.std() * stats.norm.pdf(u)

    expected = (2 * integrate.quad(integrand, 0, 12)[0]) ** 2
    world = World(latent="gennorm", alpha=alpha, transition="copula")
    assert gennorm.predicted_r2(world) == pytest.approx(expected, abs=1e-5)


def test_the_paper_size_has_the_published_settings():
    def recipes(module, **labels):
        cells = module.cells("paper")
        return [cell.settings.recipe for cell in cells if labels.items() <= cell.labels.items()]

    for found, count, published in [
        (recipes(scaling, N=16, objective="SIGReg"), 5, (1e-6, 4, 3)),
        (recipes(scaling, N=64, objective="whitening"), 5, (0.5, 4, 1)),
        (recipes(mixings, world="coupling", objective="SIGReg"), 3, (1e-3, 8, 1)),
        (recipes(mixings, world="spiral", objective="SIGReg"), 3, (1e-3, 4, 1)),
    ]:
        assert [(r.lamb, r.depth, r.restarts) for r in found] == [published] * count
        assert {(r.steps, r.batch_size, r.lr, r.siblings) for r in found} == {
            (20_000, 256, 3e-3, True)
        }


def test_published_values_never_stand_in_for_a_missing_or_failed_run():
    results = pd.DataFrame(
        {"N": [2, 2, 4], "objective": "SIGReg", "batch_size": 256, "r2_hz": [0.9, math.nan, 0.5]}
    )
    (table,) = scaling_report.tables({"results": results})
    assert table.header == ["N", "SIGReg", "SIGReg, published"]
    assert table.rows == [["2", "–", "2.0e-06"], ["4", "5.0e-01", "4.0e-06"]]


def test_bound_tables_count_violations_and_name_the_better_predictor():
    error = np.array([0.1, 0.2, 0.4, 1.9])
    results = pd.DataFrame(
        {
            "lambda": [1e-3, 1e-3, 0.5, 0.5],
            "rho": [0.5, 0.9] * 2,
            "centred_error": error,
            "r2_hz": [0.9, 0.8, 0.7, 0.1],
            "delta": [1, 2, 3, 0],
            "D": 1.0,
            "epsilon": [2, 1, 3, 4],
            "bound": 2 * error,
            "sharp_bound": [0.05, 0.2, 0.5, 2.5],
            "upper": 3 * error,
            "upper_without_latents": None,
        }
    )
    _, coverage, predictors = bound_report.tables({"results": results})
    assert list(coverage.frame["holds in"]) == [4, 3, 4, 4]
    assert list(coverage.frame["below 2 in"]) == [3, 3, 3, 0]
    assert list(predictors.frame["better of δ and ε"]) == ["ε", "δ"]


def test_table_text_stays_text():
    table = Table("50% of λ", pd.DataFrame({"a_b": ["x|y & \\z"], "R²": [0.12345]}), {"R²": ".2f"})
    assert table.markdown() == (
        "50% of λ\n\n| a\\_b | R² |\n| --- | ---: |\n| x\\|y & \\\\z | 0.12 |\n"
    )
    latex = table.latex()
    assert r"\caption{50\% of $\lambda$}" in latex
    assert r"a\_b & R$^2$ \\" in latex
    assert r"x$|$y \& \textbackslash{}z & 0.12 \\" in latex
