import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, RandomSampler, TensorDataset

import lejepa
from lejepa._files.run_folder import save_run
from lejepa._training.job import PairsJob
from lejepa.worlds import World


def embed(run, x):
    with torch.no_grad():
        return run.encoder(torch.as_tensor(x))


def test_pairs_in_awkward_units_are_recovered_and_certified(observed):
    z, x = observed
    run = lejepa.train(pairs=tuple(x), dim=2, rho=0.95, steps=200, batch_size=256)
    score = lejepa.recovery(z[0], embed(run, x[0]))
    assert score.r2_hz > 0.98
    assert score.centred_error < run.certificate.upper < 1
    assert run.certificate.pairs == run.diagnosis.shape[0] == 600


def test_few_pairs_keep_the_weights_from_before_overfitting():
    rng = np.random.default_rng(0)
    z = World().sample(1000, rng).numpy()
    x = np.concatenate((z, rng.standard_normal((2, 1000, 10))), 2)
    options = {"dim": 2, "steps": 300, "lr": 0.03}
    job, weights = PairsJob(tuple(x), **options), []

    def record(_):
        weights.append(nn.utils.parameters_to_vector(job.encoder.parameters()))

    run = job.run(after_step=record)
    best = int(run.history["step"][np.argmin(run.history["validation_loss"])])
    record(run)
    assert best < 300
    assert torch.equal(weights[-1], weights[best - 1])
    fresh = rng.standard_normal((2000, 12))
    # Rounding alone moves one run between 0.84 and 0.98, as the seed does.
    runs = [run, *(lejepa.train(pairs=tuple(x), seed=seed, **options) for seed in range(1, 5))]
    assert np.median([lejepa.recovery(fresh[:, :2], embed(r, fresh)).r2_hz for r in runs]) > 0.9
    assert run.kept_step == best


@pytest.mark.parametrize("batch_size", [16, 32])
def test_the_default_recipe_is_sound_when_dim_reaches_the_batch_size(batch_size):
    rng = np.random.default_rng(0)
    z = World("coupling", 32).sample(20_000, rng)
    x = torch.cat((z, torch.from_numpy(rng.standard_normal((2, 20_000, 16))).float()), 2)
    run = lejepa.train(pairs=tuple(x), dim=32, batch_size=batch_size, steps=900, width=32)
    score = lejepa.recovery(z[0], embed(run, x[0]))
    assert score.r2_hz > 0.97
    assert score.error < 0.05 * 32


class Images(Dataset):
    def __init__(self, z):
        self.pixels = (z.repeat(1, 1, 8).view(2, -1, 1, 4, 4) * 25 + 128).to(torch.uint8)

    def __len__(self):
        return self.pixels.shape[1]

    def __getitem__(self, row):
        return tuple(self.pixels[:, row])


def convolutional():
    return nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2))


def test_a_users_module_and_loader_train_and_reload(observed, tmp_path):
    z = torch.from_numpy(observed[0])
    images, network = Images(z), convolutional()
    loader = DataLoader(images, batch_size=64, shuffle=True, num_workers=1)
    run = lejepa.train(pairs=loader, encoder=network, steps=10, out=tmp_path)
    assert run.encoder.network is network
    assert run.config.recipe.batch_size == 64
    h = embed(run, images.pixels[0])
    assert lejepa.recovery(z[0], h).error < 0.02
    with pytest.raises(ValueError, match="trained a Sequential"):
        lejepa.load_encoder(tmp_path)
    with pytest.raises(ValueError, match="do not fit"):
        lejepa.load_encoder(tmp_path, nn.Linear(16, 2))
    torch.testing.assert_close(lejepa.load_encoder(tmp_path, convolutional())(images.pixels[0]), h)


@pytest.mark.parametrize("sampler", [range(200), RandomSampler(range(200))])
def test_held_out_rows_and_rows_outside_the_sampler_are_never_trained_on(sampler):
    seen = {True: set(), False: set()}

    class Spy(nn.Linear):
        def forward(self, x):
            seen[self.training].update(x[:, 0].int().tolist())
            return super().forward(x)

    rows = torch.arange(400.0)[:, None]
    rows[:200] = rows[np.random.default_rng(0).permutation(200)]
    loader = DataLoader(TensorDataset(rows, rows), batch_size=100, sampler=sampler)
    lejepa.train(pairs=loader, encoder=Spy(1, 1), standardize=False, steps=30)
    assert len(seen[True]) == 140
    assert seen[True] | seen[False] == set(range(200))


def lookup(sparse=False):
    return nn.Sequential(nn.Embedding(9, 2, sparse=sparse), nn.Flatten(), nn.Linear(6, 2))


@pytest.mark.parametrize(("dtype", "standardize"), [("u1", True), ("u1", False), (bool, True)])
def test_arrays_of_pixels_train_as_their_floats_do(dtype, standardize):
    pixels = np.random.default_rng(0).integers(3, size=(2, 200, 1, 3, 3)).astype(dtype)
    options = {"dim": 2, "steps": 2, "standardize": standardize}
    whole, floats = (
        lejepa.train(pairs=tuple(x), **options) for x in (pixels, pixels.astype(np.float32))
    )
    assert whole.history == floats.history


@pytest.mark.parametrize("sparse", [False, True])
def test_arrays_of_token_ids_reach_the_network_unchanged(sparse):
    tokens, network = np.random.default_rng(0).integers(9, size=(2, 200, 3)), lookup(sparse)
    before = network[0].weight.clone()
    lejepa.train(pairs=tuple(tokens), encoder=network, standardize=False, steps=2)
    assert (network[0].weight != before).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_network_trains_as_in_float32(observed, dtype):
    narrow = nn.Linear(6, 2, dtype=dtype)
    wide = copy.deepcopy(narrow).float()
    for network in narrow, wide:
        lejepa.train(pairs=tuple(observed[1]), encoder=network, steps=5)
    torch.testing.assert_close(narrow.weight, wide.weight.to(dtype), rtol=0, atol=0)


def test_a_run_in_half_precision_loads_into_a_float32_network(observed, tmp_path):
    x, network = torch.as_tensor(observed[0]), nn.Linear(2, 2).half()
    nn.init.eye_(network.weight)
    run = lejepa.train(pairs=tuple(x), encoder=network, steps=2)
    save_run(tmp_path, run, "")
    h = lejepa.load_encoder(tmp_path, nn.Linear(2, 2))(x)
    torch.testing.assert_close(h, embed(run, x).float(), atol=0.05, rtol=0)


def test_a_frozen_part_stays_in_evaluation_mode_and_the_rest_trains_from_step_one(observed):
    frozen, live = nn.BatchNorm1d(6).requires_grad_(False), nn.BatchNorm1d(6)
    network = nn.Sequential(frozen, live, nn.Linear(6, 2))
    lejepa.train(pairs=tuple(observed[1]), encoder=network, steps=1)
    assert (frozen.num_batches_tracked, live.num_batches_tracked) == (0, 1)


def test_no_grad_autocast_and_numpy_numbers_change_nothing(observed):
    pairs = tuple(observed[1])
    plain = lejepa.train(pairs=pairs, dim=2, steps=2, seed=2)
    with torch.no_grad(), torch.autocast("cpu"):
        run = lejepa.train(pairs=pairs, dim=np.int64(2), steps=np.int64(2), seed=np.int64(2))
    assert run.history == plain.history


class Stream(IterableDataset):
    def __iter__(self):
        return iter(())


ONES = torch.ones(200, 3)
HOLED = ONES.index_fill(0, torch.tensor(17), torch.nan)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dim": None}, "needs dim"),
        ({"dim": 0}, "dim must"),
        ({"rho": 0}, "rho"),
        ({"world": "spiral"}, "either"),
        ({"pairs": (ONES[:99], ONES[:99])}, "at least 150 pairs"),
        ({"pairs": (ONES, ONES[1:])}, "x has 200, x_next has 199"),
        ({"pairs": (ONES, ONES[:, :2])}, "one shape"),
        ({"pairs": (ONES, ONES / 0)}, "x_next holds NaN or infinity"),
        ({"pairs": (ONES.cfloat(), ONES.cfloat())}, "floating"),
        ({"pairs": (ONES.long(), ONES.long()), "encoder": lookup()}, "standardize=False"),
        ({"pairs": DataLoader([((x, x), 0) for x in ONES])}, "two tensors"),
        ({"pairs": DataLoader(TensorDataset(ONES, HOLED), batch_size=50)}, "item 17 .* NaN"),
        ({"pairs": DataLoader(Stream())}, "map-style"),
        ({"pairs": DataLoader(TensorDataset(ONES))}, "two tensors"),
        ({"encoder": nn.Identity()}, "parameters"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        lejepa.train(**{"pairs": (ONES, ONES), "dim": 2} | options)
