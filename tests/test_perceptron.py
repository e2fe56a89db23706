"""The kernel for narrow perceptrons, against torch's own layers in float64."""

import copy
import math

import pytest
import torch
from torch import nn

from lejepa._kernels import backends
from lejepa._kernels.perceptron import run_layers
from lejepa.encoders import MLP
from tests.sigreg.support import assert_near, normal


@pytest.fixture(autouse=True)
def kernel_must_work(monkeypatch):
    monkeypatch.setattr(backends, "_chosen", "fast")


def is_fused(h):
    return "Perceptron" in h.grad_fn.name()


def results(h, x, layers, **options):
    weights = normal(*h.shape, seed=1).to(h.dtype)
    return h, *torch.autograd.grad(h, (x, *layers.parameters()), weights, **options)


@pytest.mark.parametrize(
    ("shape", "outputs", "width", "depth"),
    [((1, 1), 1, 1, 1), ((2, 2100, 2), 2, 24, 8), ((131, 64), 7, 13, 2), ((65, 3), 64, 64, 3)],
)
def test_values_and_gradients_on_any_number_of_threads(shape, outputs, width, depth, set_threads):
    layers = MLP(shape[-1], outputs, width, depth, gain=2.0).layers
    x, exact = (
        (2 * normal(*shape)).mT.contiguous().mT.requires_grad_(),
        copy.deepcopy(layers).double(),
    )
    set_threads(1)
    found = results(run_layers(layers, x), x, layers)
    assert is_fused(found[0])
    assert_near(found, results(exact(x.double()), x, exact))
    set_threads(3)
    assert_near(results(run_layers(layers, x), x, layers), found, 0)


def test_gelu_and_its_slope_over_the_whole_range():
    layers = MLP(1, 1, 1, 1).layers
    for name, parameter in layers.named_parameters():
        nn.init.constant_(parameter, float("weight" in name))
    x = torch.cat((torch.linspace(-9, 9, 20_001), torch.tensor([-1e30, 1e30, math.nan])))
    x = x[:, None].requires_grad_()
    ours, exact = run_layers(layers, x), nn.functional.gelu(x.double())
    slopes = [torch.autograd.grad(h.sum(), x)[0] for h in (ours, exact)]
    for pair in (ours, exact.float()), slopes:
        torch.testing.assert_close(*pair, atol=5e-7, rtol=2e-7, equal_nan=True)


def test_second_derivatives_and_a_kept_graph():
    layers, x = MLP(3, 2, 5, 2).layers, normal(9, 3).requires_grad_()

    def curvature(h):
        slope = results(h, x, layers, create_graph=True)[1]
        return torch.autograd.grad(slope.square().sum(), (x, layers[0].weight))

    assert_near(curvature(run_layers(layers, x)), curvature(layers(x)))
    h = run_layers(layers, x)
    assert_near(results(h, x, layers, retain_graph=True), results(h, x, layers), 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda layers: layers[1].register_forward_hook(lambda *_: None),
        lambda layers: layers.__setitem__(1, nn.Tanh()),
        lambda layers: layers.__setitem__(1, nn.GELU("tanh")),
        lambda layers: layers.append(nn.GELU()),
        lambda layers: nn.utils.parametrizations.weight_norm(layers[0]),
        lambda layers: layers.eval(),
    ],
)
def test_changed_layers_run_as_they_are(change):
    layers = MLP(3, 2, 5, 2).layers
    change(layers)
    assert not is_fused(run_layers(layers, normal(9, 3)))


def test_a_wrong_width_gets_torch_s_own_error():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        run_layers(MLP(3, 2, 5, 2).layers, normal(9, 4))
