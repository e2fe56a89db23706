"""The textbook formulas, with whole n × n matrices in float64."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import pdist as distances


def pair(n=120, p=7, q=11, seed=0):
    """Related inputs with uneven spectra and means."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) * np.geomspace(1, 0.05, p) + 0.2
    return x, np.tanh(x @ rng.normal(size=(p, q))) + 0.4 * rng.normal(size=(n, q))


def centre(x):
    x = np.asarray(x, float)
    return x - x.mean(0)


def kernel_matrix(x, kernel="linear", bandwidth=1.0):
    products = centre(x) @ centre(x).T
    if kernel == "linear":
        return products
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return np.exp(-squares / (2 * bandwidth**2 * np.median(squares)))


def kernel_hsic(left, right, debiased):
    n = len(left)
    if not debiased:
        return (centre(centre(left).T) * right).sum() / (n - 1) ** 2
    left, right = left - np.diag(left.diagonal()), right - np.diag(right.diagonal())
    return (
        (left * right.T).sum()
        + left.sum() * right.sum() / ((n - 1) * (n - 2))
        - 2 * left.sum(0) @ right.sum(1) / (n - 2)
    ) / (n * (n - 3))


def hsic(x, y, debiased=False, **kernel):
    return kernel_hsic(kernel_matrix(x, **kernel), kernel_matrix(y, **kernel), debiased)


def cka(x, y, **options):
    return hsic(x, y, **options) / np.sqrt(hsic(x, x, **options) * hsic(y, y, **options))


def basis(x, variance=1.0):
    vectors, values, _ = np.linalg.svd(centre(x), full_matrices=False)
    if variance == 1:
        return vectors[:, values > 1e-9 * values[0]]
    return vectors[:, : 1 + np.searchsorted(np.cumsum(values**2), variance * np.sum(values**2))]


def svcca(x, y, variance=0.99):
    return np.linalg.svdvals(basis(x, variance).T @ basis(y, variance)).mean()


def cca(x, y):
    return svcca(x, y, 1.0)


def cca_r2(x, y):
    return np.mean(np.linalg.svdvals(basis(x).T @ basis(y)) ** 2)


def pwcca(x, y):
    left, correlations, _ = np.linalg.svd(basis(x).T @ basis(y), full_matrices=False)
    return np.average(correlations, weights=np.abs((basis(x) @ left).T @ centre(x)).sum(1))


def regression_r2(x, y):
    x, y = centre(x), centre(y)
    return 1 - np.sum((x - y @ np.linalg.lstsq(y, x, rcond=1e-9)[0]) ** 2) / np.sum(x**2)


def procrustes(x, y):
    x, y = centre(x), centre(y)
    return np.linalg.norm(x.T @ y, "nuc") / (np.linalg.norm(x) * np.linalg.norm(y))


def rsa(x, y, distance="correlation", correlation="spearman"):
    a, b = (distances(np.asarray(z, float), distance.replace("squared_", "sq")) for z in (x, y))
    if correlation == "rho_a":
        a, b = (stats.rankdata(d) - (len(d) + 1) / 2 for d in (a, b))
        return 12 * a @ b / (len(a) ** 3 - len(a))
    methods = {"spearman": stats.spearmanr, "kendall": stats.kendalltau, "pearson": stats.pearsonr}
    return methods[correlation](a, b).statistic


def cosines_and_mask(x, k, distance="cosine"):
    x = np.asarray(x, float)
    if distance == "euclidean":
        cosines = centre(x) @ centre(x).T
        far = np.square(x[:, None] - x).sum(2)
    else:
        x = x - x.mean(1, keepdims=True) * (distance == "correlation")
        unit = x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-300)
        cosines = unit @ unit.T
        far = -cosines
    np.fill_diagonal(far, np.inf)
    nearest = np.argpartition(far, k - 1)[:, :k]
    mask = np.zeros(cosines.shape, bool)
    np.put_along_axis(mask, nearest, True, 1)
    return cosines, mask


def mutual_knn(x, y, k=10, distance="cosine"):
    left, right = (cosines_and_mask(a, k, distance)[1] for a in (x, y))
    return (left & right).sum() / (len(x) * k)


def cknna(x, y, k=10, distance="cosine"):
    def masked(a, b):
        return kernel_hsic(a[0] * (a[1] & b[1]), b[0] * (a[1] & b[1]), debiased=True)

    x, y = cosines_and_mask(x, k, distance), cosines_and_mask(y, k, distance)
    return masked(x, y) / np.sqrt(masked(x, x) * masked(y, y))


VARIANTS = [
    ("cka", {}),
    ("cka", {"debiased": True}),
    ("cka", {"kernel": "rbf", "bandwidth": 0.5}),
    ("cka", {"kernel": "rbf", "debiased": True}),
    ("hsic", {}),
    ("hsic", {"kernel": "rbf", "debiased": True}),
    ("cca", {}),
    ("cca_r2", {}),
    ("svcca", {}),
    ("svcca", {"variance": 0.8}),
    ("pwcca", {}),
    ("regression_r2", {}),
    ("procrustes", {}),
    ("rsa", {"distance": "cosine"}),
    ("rsa", {"distance": "euclidean", "correlation": "pearson"}),
    ("mutual_knn", {}),
    ("mutual_knn", {"distance": "euclidean"}),
    ("cknna", {"distance": "euclidean"}),
    ("cknna", {"k": 7}),
]
