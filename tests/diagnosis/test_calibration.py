"""Small seeded versions of benchmarks/diagnose_calibration.py."""

import numpy as np
import pytest
import torch
from scipy import stats

import lejepa
from benchmarks.diagnose_calibration import LAWS, gaussian, null_p_values
from lejepa._metrics.diagnosis import shape
from lejepa._metrics.diagnosis.combine import examine
from lejepa._metrics.diagnosis.evidence import MAX_TESTS
from lejepa._metrics.diagnosis.sample import Sample


@pytest.mark.parametrize("size", [(64, 8), (32, 128), (17, 16), (3, 5), (200, 1), (3, 40, 4)])
def test_false_alarms_stay_under_the_level(size):
    assert np.sum(null_p_values(size, 200) <= 0.05) <= stats.binom.ppf(0.95, 200, 0.05)


def test_each_test_is_valid_and_not_idle():
    rng = np.random.default_rng(0)
    draws = (torch.from_numpy(gaussian(rng, (100, 20))) for _ in range(600))
    results = [examine(Sample(h, torch.arange(100), lambda _: None)) for h in draws]
    alarms = np.mean([[test.p <= 0.1 for test in result.tests] for result in results], axis=0)
    assert len(alarms) == MAX_TESTS
    assert alarms.max() < 0.14
    assert alarms[2:].min() > 0.02  # Duplicates and outliers rest on loose bounds.
    deviation = np.std([result.sigreg for result in results])
    assert deviation == pytest.approx(shape._random_directions(20)[1], rel=0.1)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("rotated", [False, True])
def test_laws_that_random_slices_miss_are_rejected(law, rotated):
    rng = np.random.default_rng(0)
    h = LAWS[law](rng, (2048, 512))
    result = lejepa.diagnose(h @ stats.ortho_group.rvs(512, random_state=rng) if rotated else h)
    assert result.sigreg < 1.25
    assert not result.gaussian
    tails = "light_tails" if law in ("±1", "uniform", "sphere") else "heavy_tails"
    assert tails in [finding.kind for finding in result.findings]
