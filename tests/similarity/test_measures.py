import numpy as np
import pytest
import torch

from lejepa import similarity
from lejepa.similarity import _cca, _gram, _hsic
from tests.similarity import reference

every_variant = pytest.mark.parametrize(("name", "options"), reference.VARIANTS, ids=str)
every_measure = pytest.mark.parametrize("name", similarity.METRICS)
CCA_FAMILY = ["cca", "cca_r2", "svcca", "pwcca", "regression_r2"]


def assert_matches(name, x, y, tolerance=1e-9, **options):
    value = getattr(similarity, name)(x, y, **options)
    x, y = (torch.as_tensor(a).double().numpy() for a in (x, y))
    assert value.item() == pytest.approx(getattr(reference, name)(x, y, **options), abs=tolerance)


def test_published_values():
    rng = np.random.RandomState(1337)
    x = rng.randn(100, 10)
    y = rng.randn(100, 10) + x
    options = {}, {"debiased": True}, {"kernel": "rbf", "bandwidth": 0.5}
    values = [similarity.cka(x, y, **option).item() for option in options]
    assert values == pytest.approx([0.55761, 0.51346, 0.65483], abs=5e-6)


@pytest.mark.parametrize(
    ("distance", "tied", "expected"),
    [
        ("correlation", False, [0.44821418, 0.44821418, 0.30706033, 0.45610689]),
        ("cosine", False, [0.47944571, 0.47944571, 0.32927817, 0.48895218]),
        ("euclidean", False, [0.46201909, 0.46201909, 0.31855436, 0.48731002]),
        ("squared_euclidean", False, [0.46201909, 0.46201909, 0.31855436, 0.49316663]),
        ("squared_euclidean", True, [0.01613574, 0.01177517, 0.01318322, 0.00583218]),
    ],
)
def test_rsa_gives_the_values_of_rsatoolbox(distance, tied, expected):
    """The values are those of rsatoolbox 0.3.2, whose "euclidean" is the squared distance."""
    rng = np.random.RandomState(1337)
    x = rng.randn(40, 10)
    # Rotated, so that the classes' distances tie only up to rounding.
    classes = np.linalg.qr(x[:4, :4]).Q[np.arange(40) % 4]
    y = classes if tied else rng.randn(40, 10) + x
    values = [
        similarity.rsa(x, y, distance=distance, correlation=correlation).item()
        for correlation in ("spearman", "rho_a", "kendall", "pearson")
    ]
    assert values == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", ["rsa", "mutual_knn", "cknna"])
def test_the_correlation_distance_ignores_each_rows_offset_and_length(name):
    x, y = reference.pair()
    measure, rows = getattr(similarity, name), np.arange(1.0, 121)[:, None]
    assert_matches(name, x, y, distance="correlation")
    moved = measure(x * rows + 1000 * rows, y, distance="correlation").item()
    assert moved == pytest.approx(measure(x, y, distance="correlation").item(), abs=1e-7)


def test_euclidean_neighbours_with_one_huge_sample():
    x, y = (a.astype("float32") for a in reference.pair())
    x[3] *= 1e4
    assert_matches("mutual_knn", x, y, distance="euclidean")


@every_variant
@pytest.mark.parametrize("shape", [(120, 7, 11), (41, 12, 2), (601, 3, 5)], ids=str)
def test_matches_the_formula(name, options, shape):
    assert_matches(name, *reference.pair(*shape), **options)


@every_variant
def test_float32_with_an_offset_of_1000(name, options):
    x, y = ((a + 1000).astype("float32") for a in reference.pair(300, 40, 24))
    assert_matches(name, x, y, 1e-5, **options)


@every_variant
def test_half_precision_and_mixed_dtypes_under_autocast(name, options):
    x, y = map(torch.tensor, reference.pair())
    with torch.autocast("cpu"):
        assert_matches(name, x.bfloat16(), y.half(), 1e-5, **options)


@pytest.mark.parametrize("name", ["cka", "procrustes", "mutual_knn", "cknna"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_wide_layers(name, dtype):
    assert_matches(name, *(a.astype(dtype) for a in reference.pair(50, 4200, 90)), 1e-6)


@pytest.mark.parametrize("debiased", [False, True])
def test_linear_cka_across_tiles(debiased):
    x, y = (a.astype("float32") for a in reference.pair(530, 900, 700))
    assert_matches("cka", x, y, 1e-6, debiased=debiased)


@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1e8, 1e30])
@pytest.mark.parametrize(("name", "options"), reference.VARIANTS[:4] + reference.VARIANTS[6:])
def test_any_float32_scale(name, options, scale):
    x, y = reference.pair(40)
    assert_matches(name, (x * scale).astype("float32"), y.astype("float32"), 1e-5, **options)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("width", [8, 300])
def test_debiased_cka_with_one_huge_sample(kernel, width):
    x, y = (a.astype("float32") for a in reference.pair(200, width, width))
    x[3] *= 2000
    assert_matches("cka", x, y, 1e-5, kernel=kernel, debiased=True)


@pytest.mark.parametrize("bandwidth", [0.05, 0.2, 100])
@pytest.mark.parametrize("debiased", [False, True])
def test_extreme_bandwidths_in_float32(bandwidth, debiased):
    x, y = (a.astype("float32") for a in reference.pair(100, 60, 60))
    assert_matches("cka", x, y, 1e-5, kernel="rbf", bandwidth=bandwidth, debiased=debiased)


def test_median_without_held_tiles_and_with_ties(monkeypatch):
    monkeypatch.setattr(_gram, "_HELD_SAMPLES", 0)
    x, y = reference.pair(520, 3, 2)
    assert_matches("cka", x.round().astype("float32"), y.astype("float32"), 1e-6, kernel="rbf")
    # Two equal clusters put the two middle distances at 0 and at the gap between them.
    assert_matches("cka", np.arange(520.0)[:, None] % 2, y, kernel="rbf")


def test_float32_sums_of_many_equal_values_do_not_drift():
    x, y = (np.random.default_rng(0).random((2, 100_000, 2)) < 0.1) * np.float32(0.7)
    exact = similarity.cka(x.astype(float), (x + y).astype(float)).item()
    assert similarity.cka(x, x + y).item() == pytest.approx(exact, abs=1e-5)


def test_debiased_cka_of_wide_unit_vectors_with_themselves():
    x = torch.nn.functional.normalize(torch.tensor(reference.pair(64, 4096)[0]).float())
    assert similarity.cka(x, x.clone(), debiased=True).item() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("debiased", [False, True])
@pytest.mark.parametrize("shape", [(12, 2, 3), (5, 300, 300), (520, 3, 2)], ids=str)
def test_gradients(kernel, debiased, shape, monkeypatch):
    monkeypatch.setattr(_hsic, "_RECOMPUTE_SAMPLES", 512)
    x, y = reference.pair(*shape)
    dx, dy = reference.pair(*shape, seed=1)
    options = {"kernel": kernel, "debiased": debiased}
    step = 1e-5 / len(x)  # Small enough that the same pairs stay in the middle.
    above, below = (reference.cka(x + h * dx, y + h * dy, **options) for h in (step, -step))
    for dtype, tolerance in (torch.float64, 1e-6), (torch.float32, 1e-4):
        inputs = [torch.tensor(a, dtype=dtype, requires_grad=True) for a in (x, y)]
        gx, gy = torch.autograd.grad(similarity.cka(*inputs, **options), inputs)
        slope = np.sum(gx.numpy() * dx) + np.sum(gy.numpy() * dy)
        assert slope == pytest.approx((above - below) / (2 * step), abs=tolerance)


@every_measure
def test_duplicate_and_dead_columns(name):
    x, y = reference.pair()
    assert_matches(name, np.c_[x, x[:, :3], np.full(120, 0.1)], np.c_[y, np.zeros(120), y])


@pytest.mark.parametrize("name", CCA_FAMILY)
def test_more_features_than_samples_is_degenerate(name):
    x, y = np.random.default_rng(0).normal(size=(2, 100, 150))
    with pytest.raises(ValueError, match=r"degenerate.*150 features for 100 samples"):
        getattr(similarity, name)(x, y)
    with pytest.raises(ValueError, match="degenerate"):
        getattr(similarity, name)(x[:, :5], y)


@pytest.mark.parametrize("name", CCA_FAMILY)
def test_wide_layers_of_low_rank_have_a_value(name):
    x, y = reference.pair(60)
    assert_matches(name, x @ np.random.default_rng(1).normal(size=(7, 200)), np.tile(y, 9))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("shape", [(500, 40), (60, 300)], ids=str)
def test_rounding_is_not_rank(dtype, shape):
    rng = np.random.default_rng(0)
    latents, offset = rng.normal(size=(shape[0], 5)), 1000 * (dtype == torch.float32)
    x, y = (latents @ rng.normal(size=(5, shape[1])) + offset for _ in "xy")
    y[:, 0] = 300 * rng.normal(size=shape[0])  # One huge feature must not hide the others.
    rounded = [torch.tensor(a).to(dtype) for a in (x, y)]
    for name in "cca", "cca_r2", "pwcca":
        assert getattr(similarity, name)(*rounded) > 0.999
    assert similarity.cca(*(a.double() for a in rounded)) > 0.999
    # What is left of y's rounding explains nothing of an unrelated layer.
    other = rng.normal(size=(shape[0], 3))
    expected = reference.regression_r2(other, y - offset)
    assert similarity.regression_r2(other, rounded[1]).item() == pytest.approx(expected, abs=2e-3)


def test_a_covariance_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(_cca, "MAX_RANK", 10)
    with pytest.raises(ValueError, match="y has over 10 of both samples and features"):
        similarity.cca(*reference.pair())


def test_a_wide_layer_can_be_explained():
    assert_matches("regression_r2", *reference.pair(40, 90, 5))


def test_svcca_is_repeatable_and_ignores_scale():
    x, y = reference.pair()
    value = similarity.svcca(x, y)
    assert similarity.svcca(x, y) == value != similarity.cca(x, y)
    assert similarity.svcca(x * 1e4, y / 1e4).item() == pytest.approx(value.item())


@pytest.mark.parametrize("name", ["mutual_knn", "cknna"])
def test_neighbours_across_tiles_and_in_tight_clusters(name):
    x, y = reference.pair(1005, 6, 9)
    clustered = 1e-4 * x + np.eye(6)[np.arange(1005) % 3]
    assert_matches(name, clustered.astype("float32"), y)


@pytest.mark.parametrize("k", [1, 118, 119])
def test_every_k(k):
    assert_matches("mutual_knn", *reference.pair(), k=k)


def test_a_row_of_zeros_has_cosine_zero_with_all():
    x, y = reference.pair(40, 30, 30)
    x[0] = 0
    left, right = (reference.cosines_and_mask(a, 10)[1] for a in (x, y))
    others = (left & right)[1:].sum()
    assert others <= round(similarity.mutual_knn(x, y).item() * 400) <= others + 10
    assert similarity.mutual_knn(x, x.copy()) == 1


def test_ties_do_not_make_independent_layers_agree():
    rng = np.random.default_rng(0)
    x, y = np.eye(4)[rng.integers(4, size=(2, 800))]
    assert similarity.mutual_knn(x, y).item() < 3 * 10 / 799
    assert similarity.mutual_knn(x, 3 * x @ np.linalg.qr(rng.normal(size=(4, 4))).Q) == 1


@every_measure
def test_inputs_and_the_global_seed_are_untouched(name):
    x, y = map(torch.tensor, reference.pair())
    before = x.clone(), y.clone(), torch.get_rng_state()
    similarity.compare(x, y, name, permutations=1)
    assert all(map(torch.equal, before, (x, y, torch.get_rng_state())))


@every_measure
def test_bad_inputs(name):
    x, y = reference.pair()
    holed = y.copy()
    holed[5, 2] = np.nan
    for bad, message in [
        (np.full((120, 3), 0.1), "y is the same for every sample"),
        (holed, "y holds NaN or infinity, first in row 5"),
        (y[:50], "x has 120, y has 50"),
        (y[:, 0], "shape"),
        (y * 1e200, "too large or too small"),
    ]:
        with pytest.raises(ValueError, match=message):
            getattr(similarity, name)(x, bad)


@pytest.mark.parametrize(
    ("name", "x", "options", "message"),
    [
        ("cka", np.eye(3), {"debiased": True}, "at least 4"),
        ("cka", np.eye(9), {"debiased": True}, "undefined"),
        ("cka", np.eye(9), {"kernel": "cosine"}, "unknown kernel"),
        ("cka", np.eye(9), {"kernel": "rbf", "bandwidth": 0}, "bandwidth"),
        ("cka", np.eye(9)[:, :1], {"kernel": "rbf"}, "most of its rows are identical"),
        ("svcca", np.eye(9), {"variance": 99}, "variance"),
        ("mutual_knn", np.eye(10), {}, "below the 10 samples"),
        ("mutual_knn", np.outer(np.arange(1.0, 20), [1, 3]), {}, "point the same way"),
        ("mutual_knn", np.arange(1e6 + 1)[:, None], {}, "past its limit"),
        ("cka", np.arange(1e6 + 1)[:, None], {"kernel": "rbf"}, "past its limit"),
        ("cknna", np.eye(9), {"k": 3}, "undefined"),
        ("cknna", np.eye(20), {"distance": "manhattan"}, "unknown distance"),
        ("rsa", np.eye(9), {}, "equally far apart"),
        ("rsa", np.eye(9)[:, :1], {}, "each row of x is constant"),
        ("rsa", np.eye(2), {}, "at least 3"),
        ("rsa", np.eye(9), {"correlation": "tau"}, "unknown correlation"),
        ("rsa", np.arange(1e6)[:, None], {}, "GB of memory"),
    ],
)
def test_undefined_values_are_refused(name, x, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(similarity, name)(x, x, **options)
