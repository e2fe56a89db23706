from itertools import product

import numpy as np
import pytest
import torch

from lejepa import _linalg
from lejepa._kernels import products
from lejepa._kernels.products import gram, inner_products
from tests.similarity import reference


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_covariances_span_blocks_add_up_and_ignore_an_offset(dtype):
    x, y = (torch.tensor(a + 50).to(dtype) for a in reference.pair(1500, 520, 3))
    cov = _linalg.covariances(x[:1], y[:1]) + _linalg.covariances(x[1:], y[1:])
    joined = torch.cat([torch.cat([cov.xx, cov.xy], 1), torch.cat([cov.xy.T, cov.yy], 1)])
    expected = torch.cat([x, y], 1).double().T.cov()
    torch.testing.assert_close(joined, expected, atol=1e-12, rtol=0)
    torch.testing.assert_close(_linalg.covariance(x), cov.xx, atol=1e-12, rtol=0)
    rough = _linalg.scatter(x, cov.mean_x, torch.float32) / (len(x) - 1)
    torch.testing.assert_close(rough, cov.xx, atol=1e-5, rtol=0)


def test_whitener_finds_the_rank_whatever_the_units():
    x = torch.tensor(reference.pair()[0]) * torch.logspace(-9, 9, 7)
    x = torch.cat([x, x[:, :2], torch.full((120, 1), 0.1, dtype=torch.float64)], 1)
    cov = _linalg.covariance(x)
    white = _linalg.whitener(cov)
    torch.testing.assert_close(white.T @ cov @ white, torch.eye(7).double())


def test_fits_match_least_squares_and_find_a_rotation():
    x, y = reference.pair()
    cov = _linalg.covariances(torch.tensor(x), torch.tensor(y))
    slope = np.linalg.lstsq(reference.centre(y), reference.centre(x))[0]
    np.testing.assert_allclose(_linalg.regression(cov), slope, atol=1e-10)

    rotation = np.linalg.qr(y[:7, :7]).Q
    cov = _linalg.covariances(torch.tensor(x), torch.tensor(x @ rotation))
    found, value = _linalg.procrustes_alignment(cov.xy)
    np.testing.assert_allclose(found, rotation, atol=1e-10)
    assert value.item() == pytest.approx(cov.xx.trace().item())


@pytest.mark.parametrize("onednn", [False, True])
def test_products_of_strided_inputs_and_their_gradients(onednn, monkeypatch):
    monkeypatch.setattr(products, "_HAS_AVX512", onednn)
    x = torch.tensor(reference.pair(400, 400)[0]).float()
    views = x[:200, :200], x[::2, ::2], x.T[:200, :200], x[0, :200].expand(200, 200)
    for a, b in product((*views, views[0].contiguous().T), repeat=2):
        torch.testing.assert_close(inner_products(a, b), a @ b.T, atol=1e-3, rtol=0)
    a, b = (view.clone().requires_grad_() for view in views[:2])
    ours, plain = (
        torch.autograd.grad(x, (a, b), views[2]) for x in (inner_products(a, b), a @ b.T)
    )
    torch.testing.assert_close(ours, plain, atol=1e-3, rtol=0)


@pytest.mark.parametrize("setting", ["plain", "autocast", "bf16"])
def test_products_keep_float32_precision(setting, request):
    a = torch.tensor(reference.pair(513, 300)[0]).float()
    if setting == "bf16":
        request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
        torch.set_float32_matmul_precision("medium")
    with torch.autocast("cpu", enabled=setting == "autocast"):
        result = gram(a)
    torch.testing.assert_close(result, (a.double() @ a.double().T).float(), atol=1e-4, rtol=0)


def test_a_deep_gram_matrix_and_its_gradient(monkeypatch):
    monkeypatch.setattr(products, "_HAS_AVX512", True)
    a = torch.tensor(reference.pair(4200, 5)[0], requires_grad=True).T
    weights = torch.tensor(reference.pair(5, 5, seed=1)[0])
    torch.testing.assert_close(gram(a), a @ a.T)
    ours, plain = (torch.autograd.grad(x, a, weights) for x in (gram(a), a @ a.T))
    torch.testing.assert_close(ours, plain)
