import torch

from benchmarks.sigreg_formula import Formula
from lejepa._losses.sigreg_directions import draw_directions, keys_from_state


def normal(*shape, seed=0, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


def unit_columns(n, m, dtype=torch.float32):
    return torch.nn.functional.normalize(normal(n, m, seed=1, dtype=dtype), dim=0)


def value_and_gradient(loss, h, *arguments):
    h = h.detach().requires_grad_()
    value = loss(h, *arguments)
    # Not 1, so that a backward pass which ignores the incoming gradient fails.
    (gradient,) = torch.autograd.grad(value * 0.5, h)
    return value.detach(), gradient


def reference(h, directions, knots=17, t_max=3.0):
    formula = Formula(knots, t_max=t_max, dtype=torch.float64)
    return value_and_gradient(formula, h.double(), directions)


def errors(results, expected):
    """The relative error of each result."""
    pairs = zip(results, expected, strict=True)
    return [((got.double() - want).norm() / want.norm()).item() for got, want in pairs]


def assert_near(results, expected, tolerance=1e-5):
    assert all(error <= tolerance for error in errors(results, expected)), errors(results, expected)


def next_directions(module, n, dtype=torch.float32):
    """The directions that a module will draw at its next call."""
    return draw_directions(keys_from_state(module.get_extra_state())[0], n, module.n_slices, dtype)
