"""The measures, for one pair of representations.

x is (n, p) and y is (n, q), tensors or NumPy arrays of any float dtype, with the same samples in
the same order. Each measure returns a float64 scalar tensor on their device.
"""

from collections.abc import Callable

from torch import Tensor

from lejepa._inputs import Array
from lejepa.similarity import _cca, _hsic, _neighbours, _rsa
from lejepa.similarity._direct import direct_cka
from lejepa.similarity._layers import Scorer, as_layers


def _score(scorer: Callable[..., Scorer], x: Array, y: Array, **options: object) -> Tensor:
    return scorer(*as_layers({"x": x}, {"y": y}), **options)(None).view(())


def hsic(
    x: Array, y: Array, *, kernel: str = "linear", debiased: bool = False, bandwidth: float = 1.0
) -> Tensor:
    """The Hilbert-Schmidt independence criterion, tr(KHLH)/(n − 1)², of x (n, p) and y (n, q).

    K and L are the kernel matrices and H centres them. For the linear kernel it is
    ‖cov(x, y)‖²_F. `debiased` gives the U-statistic, whose mean is 0 for independent data.
    The options are those of `cka`. Differentiable. Source: Kornblith et al. 2019.
    """
    return _score(_hsic.hsic_scorer, x, y, kernel=kernel, debiased=debiased, bandwidth=bandwidth)


def cka(
    x: Array, y: Array, *, kernel: str = "linear", debiased: bool = False, bandwidth: float = 1.0
) -> Tensor:
    """Centred kernel alignment of x (n, p) and y (n, q): HSIC(x, y)/√(HSIC(x, x)·HSIC(y, y)).

    It lies in [0, 1] and ignores shifts, orthogonal maps and one scale factor for each input.
    Wide layers score high even when independent; `debiased` removes that, and may fall below 0.
    `kernel` is "linear" or "rbf": exp(−d²/2σ²), with σ = `bandwidth` × the exact median of all
    n² distances d. Differentiable, through the median too. Source: Kornblith et al. 2019.
    """
    if (score := direct_cka([x], [y], kernel, debiased, bandwidth)) is not None:
        return score.view(())
    return _score(_hsic.cka_scorer, x, y, kernel=kernel, debiased=debiased, bandwidth=bandwidth)


def cca(x: Array, y: Array) -> Tensor:
    """The mean canonical correlation of x (n, p) and y (n, q), over the smaller of their ranks.

    It lies in [0, 1] and ignores every invertible affine map. It needs n well above p + q, and
    raises ValueError where it would be 1 for any data. Source: Kornblith et al. 2019.
    """
    return _score(_cca.cca_scorer, x, y)


def cca_r2(x: Array, y: Array) -> Tensor:
    """The mean squared canonical correlation. Otherwise as `cca`."""
    return _score(_cca.cca_r2_scorer, x, y)


def svcca(x: Array, y: Array, *, variance: float = 0.99) -> Tensor:
    """`cca` on the fewest principal components of each input that hold this share of its variance.

    Deterministic. It ignores shifts, orthogonal maps and one scale factor for each input.
    """
    return _score(_cca.svcca_scorer, x, y, variance=variance)


def pwcca(x: Array, y: Array) -> Tensor:
    """Projection-weighted `cca`: each correlation counts by Σⱼ|⟨h, xⱼ⟩|.

    h is its unit canonical variate and xⱼ are the centred columns of x. So it is not symmetric:
    it ignores invertible maps of y, but not even rotations of x. Either input may be the wider.
    """
    return _score(_cca.pwcca_scorer, x, y)


def regression_r2(x: Array, y: Array) -> Tensor:
    """The share of the variance of x (n, p) that an affine map of y (n, q) explains, in sample.

    It ignores invertible maps of y, and orthogonal maps and the scale of x. Independent data
    scores about q/n, and a y of rank n − 1 raises ValueError. Source: Kornblith et al. 2019.
    """
    return _score(_cca.regression_r2_scorer, x, y)


def procrustes(x: Array, y: Array) -> Tensor:
    """Procrustes similarity, ‖XᵀY‖_*/(‖X‖_F‖Y‖_F), of the centred x (n, p) and y (n, q).

    It lies in [0, 1], and is 1 when a shift, an orthogonal map and a scale take one to the other.
    At unit norm, the least squared distance over orthogonal maps is 2 − 2 × this.
    """
    return _score(_cca.procrustes_scorer, x, y)


def rsa(
    x: Array, y: Array, *, distance: str = "correlation", correlation: str = "spearman"
) -> Tensor:
    """Representational similarity: how the distances between rows in x and in y correlate.

    x is (n, p) and y is (n, q). The result lies in [−1, 1], and is about 0 for independent data.
    Time and memory grow as n².

    Args:
        distance: Between two samples: "correlation" (1 − Pearson's r across the features),
            "cosine", "euclidean" or "squared_euclidean".
        correlation: Between the two lists of n(n − 1)/2 distances: "spearman", "kendall" (τ_b),
            "pearson", or "rho_a", which is the mean of Spearman's ρ over all ways to break ties.
    """
    return _score(_rsa.rsa_scorer, x, y, distance=distance, correlation=correlation)


def mutual_knn(x: Array, y: Array, k: int = 10, *, distance: str = "cosine") -> Tensor:
    """The mean share of a sample's k nearest neighbours that x (n, p) and y (n, q) agree on.

    Neighbours are exact, and exclude the sample itself. `distance` is "cosine", "correlation" or
    "euclidean". By cosine it ignores orthogonal maps and the length of each row, but not shifts.
    Chance is k/(n − 1). Source: Huh et al. 2024.
    """
    return _score(_neighbours.mutual_knn_scorer, x, y, k=k, distance=distance)


def cknna(x: Array, y: Array, k: int = 10, *, distance: str = "cosine") -> Tensor:
    """Debiased CKA of the cosines in x (n, p) and y (n, q), kept to the neighbours both agree on.

    It has the invariances of `mutual_knn`, and at k = n − 1 is debiased CKA of the unit rows.
    Another `distance` puts correlations, or the centred layer's inner products, in their place.
    Source: Huh et al. 2024, in the form that their released code computes.
    """
    return _score(_neighbours.cknna_scorer, x, y, k=k, distance=distance)
