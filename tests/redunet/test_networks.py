from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from lejepa._kernels.threads import in_parallel
from lejepa.redunet import ARReduNet, LAReduNet, ReduNet, _layers, rate_reduction
from tests.redunet import reference

NETWORKS = [ReduNet, ARReduNet, LAReduNet]


def clusters(rows, dim, classes):
    """Unequal, overlapping classes: training rows, their labels, and as many new rows."""
    generator = np.random.default_rng(0)
    y = np.r_[np.arange(classes), generator.integers(classes, size=2 * rows - classes)]
    x = generator.normal(size=(classes, dim))[y] + generator.normal(size=(2 * rows, dim))
    return x[:rows], y[:rows], x[rows:]


@pytest.mark.parametrize("kind", NETWORKS)
def test_scikit_learn_conventions(kind):
    check_estimator(kind(3), on_skip=None)


@pytest.mark.parametrize("sharpness", [500.0, 2.0])
@pytest.mark.parametrize(
    ("kind", "shape", "depth"),
    [
        (ReduNet, (200, 8, 3), 60),
        (ReduNet, (3300, 77, 3), 2),  # Several blocks of rows, of columns and of pivots.
        (ReduNet, (150, 150, 3), 2),
        (ReduNet, (40, 30, 8), 3),  # Small classes, in Woodbury's form.
        (ReduNet, (10, 30, 3), 3),
        (ReduNet, (24, 200, 2), 4),  # In the span of the rows, and one more coordinate.
        (ARReduNet, (200, 8, 3), 10),
        (ARReduNet, (40, 30, 8), 3),
        (ARReduNet, (60, 36, 3), 3),  # Full operators, with spectra from the smaller Gram matrices.
    ],
)
def test_layers_match_the_plain_loop(kind, shape, depth, sharpness):
    x, y, new = map(torch.from_numpy, clusters(*shape))
    network = kind(depth, sharpness=sharpness, balanced=False, stable=False, tol=0).fit(x, y)
    layers, shares, built = reference.fit(x, y, depth, adaptive=kind is ARReduNet)
    *_, replayed = network.staged_transform(x, y)
    np.testing.assert_allclose(replayed, built, atol=1e-9)
    expected = reference.transform(new, layers, shares, sharpness=sharpness)
    np.testing.assert_allclose(network.transform(new), expected, atol=1e-8)


@pytest.mark.parametrize("kind", NETWORKS)
def test_objective_is_the_rate_reduction_at_each_depth(kind, digits):
    x, _, y, _ = digits
    calls = []
    network = kind(4).fit(x, y, progress=lambda *call: calls.append(call))
    values = [rate_reduction(z, y, form=kind.form) for z in network.staged_transform(x, y)]
    np.testing.assert_allclose(network.objective_, values, rtol=1e-7)
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_la_redunet_needs_a_tenth_of_the_layers_and_is_as_accurate(digits):
    x, new, y, truth = digits
    deep, shallow = ReduNet(1000).fit(x.astype("float32"), y), LAReduNet().fit(x, y)
    target = deep.objective_[0] + 0.99 * (deep.objective_[-1] - deep.objective_[0])
    plain = np.array([rate_reduction(z, y) for z in shallow.staged_transform(x, y)])
    assert plain.max() >= target
    assert 10 * np.argmax(plain >= target) <= np.argmax(deep.objective_ >= target)
    assert shallow.n_layers_ < shallow.max_layers
    accuracy = shallow.score(new, truth)
    assert accuracy >= max(0.97, deep.score(new, truth) - 0.005)
    assert LAReduNet(10).fit(x, y).score(new, truth) == pytest.approx(accuracy, abs=0.005)


def test_redunet_stops_when_it_has_converged():
    x, y, _ = clusters(30, 4, 2)
    network = ReduNet(5000).fit(x, y)
    assert 10 < network.n_layers_ < 5000
    longer = ReduNet(network.n_layers_ + 50, tol=0).fit(x, y)
    assert longer.objective_[-1] == pytest.approx(network.objective_[-1], rel=1e-3)


@pytest.mark.parametrize("kind", NETWORKS)
def test_float32_agrees_with_float64(kind):
    x, y, new = clusters(200, 8, 3)
    single = kind(4).fit(x.astype("float32"), y)
    double = kind(4).fit(x, y)
    assert 2 * single.n_bytes_ == double.n_bytes_ == 4 * (3 + 1) * 8 * 8 * 8
    np.testing.assert_allclose(single.transform(new), double.transform(new), atol=2e-3)


@pytest.mark.parametrize("sharpness", [500.0, 2.0])
def test_float32_matches_the_plain_loop(sharpness):
    x, y, new = map(torch.from_numpy, clusters(600, 77, 3))
    network = ReduNet(3, sharpness=sharpness, balanced=False).fit(x.float(), y)
    expected = reference.transform(new, *reference.fit(x, y, 3)[:2], sharpness=sharpness)
    np.testing.assert_allclose(network.transform(new.float()), expected, atol=1e-4)


def test_threads_blocks_and_batches_give_the_same_features(set_threads, monkeypatch):
    x, y, new = clusters(100, 8, 3)
    network = LAReduNet(4, sharpness=5)
    whole = network.fit(x, y).transform(new)
    set_threads(3)
    monkeypatch.setattr(_layers, "_BLOCK_BYTES", 0)
    monkeypatch.setattr(_layers, "_FEWEST_ROWS", 30)
    network.fit(x, y)
    parts = [network.transform(part) for part in np.split(new, [1, 8])]
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-12)


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(torch.linalg.LinAlgError):
        in_parallel(torch.linalg.cholesky, [torch.eye(2), -torch.eye(2)])


@pytest.mark.parametrize("damage", [lambda x: x[:, :, :5], lambda x: x[:0], torch.Tensor.float])
def test_a_damaged_layer_is_refused(damage):
    x, y, _ = clusters(30, 6, 3)
    network = ReduNet(1).fit(x, y)
    layer = network.layers_[0]
    expansion = replace(layer.expansion, matrices=damage(layer.expansion.matrices))
    network.layers_ = [replace(layer, expansion=expansion)]
    with pytest.raises(ValueError, match="damaged"):
        network.transform(x)


@pytest.mark.parametrize("kind", NETWORKS)
def test_fewer_rows_than_features_still_classify_new_rows(kind, digits):
    x, new, y, truth = digits
    few = np.concatenate([np.flatnonzero(y == digit)[:4] for digit in range(10)])
    baseline = ReduNet(0).fit(x[few], y[few]).score(new, truth)
    assert kind(40).fit(x[few], y[few]).score(new, truth) > baseline - 0.05 > 0.7


def test_small_classes_are_recognised_unless_balancing_is_off(digits):
    x, new, y, truth = digits
    kept = (y >= 5) | (np.arange(len(y)) % 3 == 0)
    small = new[truth < 5], truth[truth < 5]
    assert LAReduNet().fit(x[kept], y[kept]).score(*small) > 0.85
    assert LAReduNet(balanced=False).fit(x[kept], y[kept]).score(*small) < 0.3


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_class_of_one_row_and_string_labels(kind):
    x, y, _ = clusters(60, 12, 3)
    labels = np.array(["ant", "bee", "cow", "one"])[np.r_[y[:-1], 3]]
    predicted = kind(20).fit(x, labels).predict(x)
    assert predicted[-1] == "one"
    assert (predicted == labels).mean() > 0.95


@pytest.mark.parametrize("kind", NETWORKS)
def test_only_the_direction_of_a_row_counts(kind):
    x, y, new = clusters(60, 6, 3)
    network = kind(5).fit(x, y)
    lengths = np.logspace(-200, 200, 60)[:, None]
    padded = kind(5).fit(np.r_[x * lengths, np.zeros((3, 6))], np.r_[y, 0, 0, 1])
    np.testing.assert_allclose(padded.transform(new), network.transform(new), atol=1e-9)
    assert not network.transform(np.zeros((1, 6))).any()
    assert network.predict(np.zeros((1, 6))) == np.bincount(y).argmax()


def test_pipeline_with_tables(digits):
    x, new, y, truth = digits
    pipeline = make_pipeline(PCA(30), LAReduNet(5)).set_output(transform="pandas").fit(x, y)
    assert isinstance(pipeline.transform(new), pd.DataFrame)
    assert pipeline.score(new, truth) > 0.95


def test_tensors_that_numpy_cannot_read():
    x, y, _ = clusters(60, 6, 3)
    tensor = torch.tensor(x, dtype=torch.bfloat16, requires_grad=True)
    features = ReduNet(2).fit(tensor, torch.tensor(y)).transform(tensor)
    np.testing.assert_allclose(features, ReduNet(2).fit_transform(x, y), atol=0.05)


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_layers_of_wide_data_do_not_grow_with_its_width(kind):
    x, y, new = clusters(20, 5000, 2)
    network = kind(3, tol=0).fit(x, y)
    assert 0 < network.n_bytes_ <= 3 * (2 + 1) * 21 * 21 * 8
    rebuilt = kind.from_state(network.get_state())
    np.testing.assert_array_equal(rebuilt.transform(new), network.transform(new))
    assert not network.transform(np.zeros((1, 5000))).any()


def test_a_network_too_large_for_memory_is_refused_with_its_size():
    x, y, _ = clusters(400, 100, 2)
    with pytest.raises(ValueError, match=r"would take 240,000\.00 GB"):
        ReduNet(10**9).fit(x, y, progress=pytest.fail)
    with pytest.raises(ValueError, match=r"0\.05 GB.*only 0\.01 GB"):
        ReduNet(max_gigabytes=0.01).fit(x, y)


@pytest.mark.parametrize(
    ("network", "change", "cause"),
    [
        (ReduNet(), lambda x, y: (np.where(x == x[7, 0], np.nan, x), y), "NaN.*row 7"),
        (ReduNet(), lambda x, y: (x, 0 * y), "1 class"),
        (ReduNet(), lambda x, y: (0 * x, y), "class 0 is zero"),
        (ReduNet(), lambda x, y: (x * (y != 1)[:, None], y), "class 1 is zero"),
        (ReduNet(), lambda x, y: (x[:, :1], y), "at least 2"),
        (ReduNet(n_components=6), lambda x, y: (x, y), "whole space"),
        (ReduNet(eta=-1), lambda x, y: (x, y), "eta"),
        (LAReduNet(eps2=1), lambda x, y: (x, y), "eps2"),
    ],
)
def test_bad_input(network, change, cause):
    with pytest.raises(ValueError, match=cause):
        network.fit(*change(*clusters(30, 6, 3)[:2]))


def test_a_fitted_network_refuses_what_it_was_not_fitted_on():
    x, y, _ = clusters(30, 6, 3)
    with pytest.raises(ValueError, match="6 columns, not 5"):
        ReduNet(1).fit(x, y).classify(x[:, :5])
    with pytest.raises(ValueError, match="not fitted on"):
        ReduNet(1).fit(x, y).staged_transform(x, y + 1)


def test_autocast_changes_nothing(digits):
    x, new, y, _ = (part.astype(np.float32) for part in digits)
    expected = LAReduNet(2).fit(x, y).transform(new)
    with torch.autocast("cpu"):
        np.testing.assert_array_equal(LAReduNet(2).fit(x, y).transform(new), expected)
