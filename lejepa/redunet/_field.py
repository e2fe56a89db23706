"""The gradient that a layer sees at each row, given the row's classes."""

from functools import cached_property

import torch
from torch import Tensor

from lejepa._kernels.products import inner_products
from lejepa.redunet._operators import Operators


class Field:
    """v ↦ (E − Σⱼ γⱼπⱼCⱼ)v / c at the unit rows z, where c = d/(mε²).

    `gradient` is its value at z itself. With the true labels as π, c·gradient is ∂ΔR/∂z.
    `classes` holds those labels or π, as in `Operators.apply`.
    """

    def __init__(
        self, z: Tensor, expansion: Operators, compression: Operators, classes: Tensor
    ) -> None:
        self.z = z
        self._expansion, self._compression, self._classes = expansion, compression, classes
        self._compressed = compression.apply(z, classes)

    @cached_property
    def gradient(self) -> Tensor:
        return self._expand(self.z).sub_(self._compressed)

    def at(self, v: Tensor) -> Tensor:
        return self._expand(v).sub_(self._compression.apply(v, self._classes))

    @cached_property
    def projection(self) -> Tensor:
        """Each row as ridge regression on its class's rows fits it: z − α(αI + G)⁻¹z."""
        alphas, classes = self._compression.alpha[:, None], self._classes
        alpha = alphas[classes] if classes.ndim == 1 else inner_products(classes.T, alphas.T)
        return self.z.addcmul(self._compressed, alpha, value=-1)

    def _expand(self, v: Tensor) -> Tensor:
        return self._expansion.apply(v, v.new_zeros(len(v), dtype=torch.int64))
