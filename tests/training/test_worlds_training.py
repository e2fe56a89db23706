import math

import pytest
import torch

import lejepa
from lejepa._training import evaluation
from lejepa._training.job import WorldJob
from lejepa._training.recipes import Recipe, world_recipe
from lejepa.worlds import World

QUICK = {"steps": 6, "batch_size": 64, "whiten_output": False}


def weights(run):
    return torch.nn.utils.parameters_to_vector(run.encoder.parameters())


def test_the_default_recipe_recovers_the_spiral():
    run = lejepa.train("spiral")
    assert run.recovery.r2_hz >= 0.9995
    assert run.recovery.orthogonality_error <= 0.02
    assert run.recovery.error <= 0.001
    assert run.recovery.centred_error < run.certificate_with_latents.upper < 0.02
    assert run.certificate.upper < 0.06
    assert run.spectrum[1] == pytest.approx(2, abs=0.02)


def test_restarts_escape_the_matched_encoders_minima():
    run = lejepa.train("coupling", dim=4, steps=600, restarts=8, batch_size=256)
    trials = run.history["r2_hz"][: run.config.recipe.restarts]
    assert min(trials) < 0.95
    assert run.recovery.r2_hz > 0.9999


@pytest.mark.parametrize("objective", ["whitening", "infonce"])
def test_the_other_objectives_learn(objective):
    run = lejepa.train("banana", objective=objective, steps=250, batch_size=256)
    assert run.recovery.r2_hz > 0.9  # The observations themselves give 0.67.


def test_a_seed_fixes_the_run_and_the_global_generator_is_left_alone():
    before = torch.get_rng_state()
    first, again, other = (lejepa.train("banana", seed=seed, **QUICK) for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(weights(first), weights(again))
    assert first.history == again.history
    assert not torch.equal(weights(first), weights(other))


def test_the_latents_steer_nothing(monkeypatch):
    options = QUICK | {"restarts": 2}
    honest = lejepa.train("banana", **options)
    true_latents = evaluation.held_out_latents
    monkeypatch.setattr(evaluation, "held_out_latents", lambda *args: 2 * true_latents(*args))
    misled = lejepa.train("banana", **options)
    assert misled.history["r2_hz"] != honest.history["r2_hz"]
    assert torch.equal(weights(misled), weights(honest))


def test_the_paper_recipe_is_the_published_one():
    recipe = world_recipe("paper", World("spiral"), {})
    assert (recipe.steps, recipe.batch_size, recipe.lamb, recipe.n_slices) == (
        20_000,
        256,
        1e-3,
        256,
    )
    assert (recipe.optimizer, recipe.width, recipe.depth) == ("adamw", 256, 4)
    assert (recipe.siblings, recipe.pool_views) == (True, True)
    assert (recipe.whitened_alignment, recipe.whiten_output) == (False, False)
    rates = [recipe.learning_rate(step) for step in (0, 10_000, 12_500, 20_000)]
    assert rates == pytest.approx([3e-3, 3e-3, 1.5e-3 * (1 + math.sqrt(0.5)), 0])
    small, large = (world_recipe("paper", World("coupling", dim), {}) for dim in (32, 64))
    assert (small.architecture, small.lamb, small.restarts, large.restarts) == (
        "matched",
        1e-6,
        3,
        1,
    )
    assert world_recipe("paper", World(), {"objective": "whitening"}).lamb == 0.5


def test_averaging_returns_the_mean_of_the_last_weights():
    def trajectory(average):
        seen = []
        job = WorldJob(World("banana"), average=average, **QUICK)
        job.run(after_step=lambda trainer: seen.append(weights(trainer).detach()))
        return torch.stack(seen)

    torch.testing.assert_close(trajectory(0.5)[-1], trajectory(0.0)[-3:].mean(0))


def test_a_users_module_trains_in_a_world():
    network = torch.nn.Linear(4, 4)
    before = network.weight.clone()
    run = lejepa.train("coupling", dim=4, encoder=network, **QUICK)
    assert run.encoder.network is network
    assert (network.weight != before).all()


def test_non_gaussian_latents_get_no_certificate():
    run = lejepa.train(World("banana", latent="laplace"), **QUICK)
    assert run.recovery
    assert run.certificate is run.certificate_with_latents is None


@pytest.mark.parametrize(("recipe", "lr"), [("default", 1e3), ("default", 1e30), ("paper", 1e6)])
def test_a_diverged_run_stops_with_the_cause(recipe, lr):
    with pytest.raises(FloatingPointError, match=r"diverged near step \d+: .*lr below"):
        lejepa.train("spiral", recipe=recipe, lr=lr, steps=100, batch_size=64)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"world": "torus"}, "unknown world"),
        ({"world": None}, "either a world"),
        ({"recipe": "best"}, "unknown recipe"),
        ({"objective": "byol"}, "unknown objective"),
        ({"epochs": 3}, "unknown setting 'epochs'"),
        ({"steps": 0}, "steps"),
        ({"steps": 1.5}, "steps"),
        ({"rho": 1.2}, "rho"),
        ({"seed": -1}, "seed"),
        ({"device": "abacus"}, "device"),
        ({"encoder": torch.nn.Linear(2, 3)}, "returns 3 features"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        lejepa.train(**{"world": "spiral"} | options)


def test_stages():
    assert Recipe(steps=9, restarts=2).stages == [9, 9]
    assert Recipe(steps=9, restarts=2, trial_steps=3).stages == [3, 3, 9]
