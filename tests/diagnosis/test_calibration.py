"""Small seeded versions of benchmarks/diagnose_calibration.py."""

import numpy as np
import pytest
from scipy import stats

import lejepa
from benchmarks.diagnose_calibration import LAWS, null_p_values
from lejepa._metrics.diagnosis import shape
from lejepa._metrics.diagnosis.evidence import MAX_TESTS
from lejepa._metrics.diagnosis.tally import Tally


@pytest.mark.parametrize("size", [(64, 8), (32, 128), (17, 16), (3, 5), (200, 1), (3, 40, 4)])
def test_false_alarms_stay_under_the_level(size):
    assert np.sum(null_p_values(size, 200) <= 0.05) <= stats.binom.ppf(0.95, 200, 0.05)


def test_each_test_is_valid_and_not_idle(monkeypatch):
    tests, sigreg, add = [[] for _ in range(600)], [], Tally.add

    def note(tally, slices, test):
        add(tally, slices, test)
        sigreg[:] = tally.sigreg
        for number, p in zip(slices, test.p, strict=True):
            tests[number].append(p)

    monkeypatch.setattr(Tally, "add", note)
    lejepa.diagnose(np.random.default_rng(0).normal(size=(600, 100, 20)))
    alarms = np.mean(np.less_equal(tests, 0.1), axis=0)
    assert len(alarms) == MAX_TESTS
    assert alarms.max() < 0.14
    assert np.delete(alarms, [0, 2]).min() > 0.02  # Duplicates and outliers rest on loose bounds.
    deviation = np.std(sigreg)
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
