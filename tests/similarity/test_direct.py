"""The float32 short cut to CKA, and work that threads share out."""

import numpy as np
import pytest
import torch

from lejepa import similarity
from lejepa.similarity import _direct, _nearest, _threads
from tests.similarity import reference


@pytest.fixture(params=[1, 2], ids=["in turn", "on two threads"])
def threads(request, set_threads, monkeypatch):
    set_threads(request.param)
    monkeypatch.setattr(_threads, "_LEAST_COST", 0)
    monkeypatch.setattr(_threads, "_MOST_IMBALANCE", 2)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("debiased", [False, True])
@pytest.mark.parametrize(
    ("kernel", "n", "widths"),
    [
        ("linear", 50, [70, 30]),  # Whole kernel matrices.
        ("rbf", 51, [7, 30, 4]),
        ("rbf", 50, [7, 30]),
        ("linear", 170, [90] * 5),  # Stacks, in strips.
        ("linear", 410, [300, 500, 40]),  # Tiles.
        ("linear", 1100, [100, 70]),  # The scatter matrix.
    ],
    ids=str,
)
def test_every_route_under_an_offset(kernel, n, widths, debiased, monkeypatch):
    monkeypatch.setattr(_direct, "_TILE_ENTRIES", 5 * 170**2)
    columns = np.concatenate(reference.pair(n, widths[0], sum(widths[1:])), 1) + n / 5
    layers = np.split(columns.astype("float32"), np.cumsum(widths)[:-1], 1)
    scores = _direct.direct_cka(layers[:2], layers[1:], kernel, debiased, 0.7)
    wide = [x.astype(float) for x in layers]
    expected = similarity.compare(
        wide[:2], wide[1:], kernel=kernel, debiased=debiased, bandwidth=0.7
    )
    torch.testing.assert_close(scores, expected.scores, atol=2e-6, rtol=0)


@pytest.mark.parametrize("shape", [(120, 7, 11), (40, 30, 30), (200, 150, 150)], ids=str)
def test_what_the_short_cut_cannot_do_goes_the_long_way(shape):
    x, y = (a.astype("float32") for a in reference.pair(*shape))
    far = x + np.float32(1e5)
    assert _direct.direct_cka([far], [y], "linear", True, 1) is None
    expected = reference.cka(far.astype(float), y.astype(float), debiased=True)
    assert similarity.cka(far, y, debiased=True).item() == pytest.approx(expected, abs=1e-5)
    for bad, message in [
        (np.full_like(y, 0.1), "y is the same for every sample"),
        (np.where(y == y[5, 2], np.inf, y), "first in row 5"),
        (y[:9], "y has 9"),
    ]:
        with pytest.raises(ValueError, match=message):
            similarity.cka(x, bad)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("sparse_share", [0, 1])
def test_neighbours_of_sorted_rows_in_many_tiles(sparse_share, monkeypatch):
    monkeypatch.setattr(_nearest, "_TILE_ROWS", 50)
    monkeypatch.setattr(_nearest, "_SPARSE_SHARE", sparse_share)
    x, y = reference.pair(203)
    order = x[:, 0].argsort()
    with torch.inference_mode():
        value = similarity.cknna(torch.tensor(x[order]), y[order])
    assert value.item() == pytest.approx(reference.cknna(x, y), abs=1e-9)
