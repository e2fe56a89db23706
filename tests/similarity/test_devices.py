"""Models on another device, which is emulated."""

import torch
from torch import nn

from lejepa import hermite_spectrum, similarity


class Elsewhere(torch.Tensor):
    """Says that it is on another device until it is moved."""

    device = torch.device("meta")

    def to(self, device):
        return self if device == self.device else self.as_subclass(torch.Tensor)


class Remote(nn.Linear):
    def forward(self, x):
        return super().forward(x).as_subclass(Elsewhere)


def test_compare_models_brings_the_second_models_rows_to_the_first():
    first, second, x = nn.Linear(4, 5), Remote(4, 3), torch.randn(30, 4)
    for metric in "cka", "cca":
        result = similarity.compare_models(first, second, [x], metric=metric, sample_axis=0)
        expected = similarity.compare(first(x), nn.Linear.forward(second, x), metric)
        torch.testing.assert_close(result.scores, expected.scores)


def test_hermite_spectrum_gives_the_latents_on_the_models_device():
    devices = []

    class Constant(nn.Linear):
        def forward(self, z):
            devices.append(z.device.type)
            return torch.ones(len(z), 1)

    model = Constant(1, 1, device="meta")
    for h, device in (model, None), (model.forward, None), (lambda z: model(z), "meta"):
        torch.testing.assert_close(hermite_spectrum(h, 1, device=device)[0].item(), 1.0)
    assert devices == ["meta"] * 3
