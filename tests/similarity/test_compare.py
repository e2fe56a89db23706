import numpy as np
import pytest
import torch

from lejepa import similarity
from lejepa.similarity import _hsic, _layers
from tests.similarity import reference


def layers(n=60, scale=1):
    a, b = reference.pair(n, 3 * scale, 5 * scale)
    c, d = reference.pair(n, 6 * scale, 2 * scale, seed=1)
    return [a, c, np.c_[a, d]], [b, d]


def matrix(name, xs, ys, **options):
    return np.array([[getattr(reference, name)(x, y, **options) for y in ys] for x in xs])


def assert_calibrated(name, xs, ys, tolerance=1e-9, **options):
    result = similarity.compare(xs, ys, name, permutations=9, alpha=0.25, seed=3, **options)
    generator = torch.Generator().manual_seed(3)
    orders = [torch.randperm(len(xs[0]), generator=generator).numpy() for _ in range(9)]
    scores = matrix(name, xs, ys, **options)
    maxima = [matrix(name, xs, [y[order] for y in ys], **options).max() for order in orders]
    threshold = sorted([*maxima, scores.max()])[7]
    calibrated = (scores - threshold) / (1 if name == "hsic" else 1 - threshold)
    np.testing.assert_allclose(result.scores, scores, atol=tolerance)
    assert result.threshold == pytest.approx(threshold, abs=tolerance)
    np.testing.assert_allclose(result.calibrated, calibrated.clip(0), atol=10 * tolerance)
    assert result.p_value == (1 + np.sum(maxima >= scores.max())) / 10


@pytest.mark.parametrize(("name", "options"), reference.VARIANTS, ids=str)
def test_scores_and_calibration_match_shuffling_by_hand(name, options, monkeypatch):
    monkeypatch.setattr(_layers, "_GROUP_WIDTH", 9)
    assert_calibrated(name, *layers(70), **options)


@pytest.mark.parametrize("held_bytes", [0, 1 << 20])
@pytest.mark.parametrize("scale", [1, 40])
@pytest.mark.parametrize(("name", "options"), reference.VARIANTS[:4], ids=str)
def test_every_route_of_cka_calibrates_alike(name, options, scale, held_bytes, monkeypatch):
    monkeypatch.setattr(_hsic, "_HELD_BYTES", held_bytes)
    xs, ys = ([x.astype("float32") for x in side] for side in layers(70, scale))
    assert_calibrated(name, xs, ys, 1e-6, **options)


def test_a_list_of_rows_is_one_layer_and_three_axes_are_refused():
    x, y = reference.pair()
    result = similarity.compare(list(x), list(torch.tensor(y)))
    assert (result.samples, result.scores.item()) == (120, pytest.approx(reference.cka(x, y)))
    with pytest.raises(ValueError, match="rows of xs have from 2 to 7 features"):
        similarity.compare([*x[1:], x[0, :2]], y)
    with pytest.raises(ValueError, match=r"ys has shape \(120, 2, 11\); if an axis holds layers"):
        similarity.compare(x, np.stack([y, y], 1))


def test_independent_wide_layers_score_high_and_calibrate_to_nothing():
    xs, ys = np.random.default_rng(0).normal(size=(2, 3, 40, 400))
    result = similarity.compare(list(xs), list(ys), permutations=99)
    assert result.scores.min() > 0.85
    assert result.p_value > 0.05
    assert not result.calibrated.any()


def test_shuffles_that_tie_with_the_observed_score_count():
    result = similarity.compare(np.eye(30) * 0.1, reference.pair(30)[0], permutations=50)
    assert result.p_value == 1
    assert not result.calibrated.any()


def test_names_progress_and_a_model_against_itself():
    x, y = reference.pair()
    steps, model = [], {"in": x, "out": y}
    result = similarity.compare(model, model, permutations=2, progress=lambda *s: steps.append(s))
    assert (result.layers_x, result.samples, steps) == (("in", "out"), 120, [(1, 2), (2, 2)])
    np.testing.assert_allclose(result.scores, matrix("cka", [x, y], [x, y]))
    assert similarity.compare(x, y).p_value is None


def test_bad_arguments():
    xs, ys = layers()
    for error, message, arguments in [
        (ValueError, "unknown metric", {"metric": "cosine"}),
        (TypeError, "cca has no option k", {"metric": "cca", "k": 3}),
        (ValueError, "permutations", {"permutations": -1}),
        (ValueError, "alpha", {"alpha": 5}),
        (ValueError, "ys holds no layers", {"ys": []}),
        (ValueError, "layer relu of the second input is the same", {"ys": {"relu": 0 * ys[0]}}),
    ]:
        with pytest.raises(error, match=message):
            similarity.compare(**{"xs": xs, "ys": ys} | arguments)


@pytest.mark.parametrize("debiased", [False, True])
@pytest.mark.parametrize(("n", "batch"), [(30, 1), (1100, 7), (3100, 1000), (2100, 2100)])
def test_streamed_cka_equals_the_whole_data_value(n, batch, debiased):
    xs, ys = layers(n)
    # Sorted, so that no batch looks like the whole.
    order = xs[0][:, 0].argsort()
    xs, ys = ([x[order] + 1000 for x in side] for side in (xs, ys))
    stream = similarity.StreamingCKA(debiased=debiased)
    for start in range(0, n, batch):
        stream.update(*([x[start : start + batch] for x in side] for side in (xs, ys)))
        if start == 1000:
            assert stream.compute().samples == 2000
    whole = similarity.compare(xs, ys, debiased=debiased)
    torch.testing.assert_close(stream.compute().scores, whole.scores, atol=1e-10, rtol=0)


def test_a_stream_refuses_bad_batches_and_keeps_the_good_ones():
    x, y = reference.pair(1200)
    stream = similarity.StreamingCKA()
    with pytest.raises(ValueError, match="no samples"):
        stream.compute()
    stream.update(x, y)
    for bad, message in (y[:, :2], "widths changed"), (y * np.nan, "NaN"), (y[:5], "differ"):
        with pytest.raises(ValueError, match=message):
            stream.update(x, bad)
    assert stream.compute().scores.item() == pytest.approx(similarity.cka(x, y).item())

    dead = similarity.StreamingCKA()
    dead.update(x, np.full_like(y, 0.1))
    with pytest.raises(ValueError, match="second input is the same for every sample"):
        dead.compute()
