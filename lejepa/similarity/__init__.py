"""Do two networks hold the same representation? Rows are samples, in the same order for both."""

from lejepa.similarity._activations import collect
from lejepa.similarity._compare import METRICS, Comparison, compare
from lejepa.similarity._measures import (
    cca,
    cca_r2,
    cka,
    cknna,
    hsic,
    mutual_knn,
    procrustes,
    pwcca,
    regression_r2,
    rsa,
    svcca,
)
from lejepa.similarity._models import compare_models
from lejepa.similarity._stitching import Stitching, stitch
from lejepa.similarity._streaming import StreamingCKA

__all__ = [
    "METRICS",
    "Comparison",
    "Stitching",
    "StreamingCKA",
    "cca",
    "cca_r2",
    "cka",
    "cknna",
    "collect",
    "compare",
    "compare_models",
    "hsic",
    "mutual_knn",
    "procrustes",
    "pwcca",
    "regression_r2",
    "rsa",
    "stitch",
    "svcca",
]
