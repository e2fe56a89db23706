import dataclasses

import numpy as np
import pytest
import torch
from scipy import stats

import lejepa
from lejepa._metrics.diagnosis import combine, sample, shape

B, N = 1500, 24
RNG = np.random.default_rng(0)
Z, TURN = RNG.normal(size=(B, N)), stats.ortho_group.rvs(N, random_state=RNG)


def effects(h):
    return {finding.kind: finding.effect for finding in lejepa.diagnose(h).findings}


def changed(where, values, base=Z):
    h = base.copy()
    h[where] = values
    return h


SKEWED = (RNG.gamma(8, size=B) - 8) / 8**0.5
FIRST = np.s_[:, 0]
ONE_FAULT = {
    "shift by a period of the knots": (Z + 33.51, "mean", 33.51 * N**0.5),
    "shift in one dimension": (Z[:, :1] + 33.51, "mean", 33.51),
    "large offset in float32": ((Z + 1e4).astype(np.float32), "mean", 1e4 * N**0.5),
    "small": (Z / 2, "scale", 0.5),
    "huge": ((Z * 1e25).astype(np.float32), "scale", 1e25),
    "zeros": (Z * 0, "collapse", 0),
    "one point": (Z * 0 + 0.1, "collapse", 0),
    "nearly zeros": (Z * 1e-4, "collapse", 1e-4),
    "pair": (changed(FIRST, 0.8 * Z[:, 0] - 0.6 * Z[:, 1]), "correlation", -0.6),
    "four outliers": (changed(np.s_[:4], Z[:4] * 100), "outliers", 4),
    "mild outlier": (changed(7, 2.5), "outliers", 1),
    "outlier in a wide sample": (changed(3, Z.T[3] * 1.5, Z.T), "outliers", 1),
    "duplicates": (changed(np.s_[:300], Z[-300:]), "duplicates", 0.2),
    "one duplicate": (changed(0, Z[9]), "duplicates", 1 / B),
    "duplicates in one dimension": (np.tile(Z[:, :1], (2, 1)), "duplicates", 0.5),
    "two clusters": (changed(FIRST, np.sign(Z[:, 0])), "light_tails", -2),
    "sphere": (Z * N**0.5 / np.linalg.norm(Z, axis=1, keepdims=True), "light_tails", -1.85),
    "skew": (changed(FIRST, SKEWED), "skew", stats.skew(SKEWED)),
}


@pytest.mark.parametrize(("h", "kind", "effect"), ONE_FAULT.values(), ids=ONE_FAULT)
def test_one_fault_gives_one_finding_with_its_size(h, kind, effect):
    result = lejepa.diagnose(h)
    assert not result.gaussian
    assert [finding.kind for finding in result.findings] == [kind]
    assert result.findings[0].effect == pytest.approx(effect, rel=0.1)
    assert result.p_value <= result.findings[0].p_value < 1e-3


def test_a_gaussian_sample_has_no_findings_and_the_right_figures():
    result = lejepa.diagnose(Z)
    assert result.gaussian
    assert result.findings == ()
    assert result.effective_rank == pytest.approx(N, rel=0.01)
    assert result.spectrum.values == pytest.approx(np.linalg.eigvalsh(np.cov(Z.T))[::-1], rel=1e-5)
    assert result.spectrum.high == pytest.approx((1 + (N / B) ** 0.5) ** 2, rel=1e-3)
    loss = lejepa.sigreg(torch.tensor(Z).float(), shape._random_directions(N)[0].T)
    assert result.sigreg == pytest.approx(loss.item(), rel=1e-4)
    for plot in result.quantiles:
        assert np.median(np.abs(np.subtract(plot.observed, plot.expected))) < 0.15


@pytest.mark.parametrize("rank", [1, 12, 23])
def test_dimensional_collapse_gives_the_effective_rank(rank):
    result = lejepa.diagnose(Z[:, :rank] @ TURN[:rank])
    assert result.findings[0].kind == "dimensional_collapse"
    assert result.findings[0].effect == pytest.approx(rank, rel=0.02)
    assert f"no variance in {N - rank} direction" in result.findings[0].message


def test_fewer_samples_than_features_is_not_collapse():
    wide = np.random.default_rng(1).normal(size=(100, 600))
    assert lejepa.diagnose(wide).effective_rank == pytest.approx(600, rel=0.1)
    assert effects(wide) == {}
    assert effects(np.tile(wide[:, :200], 3))["dimensional_collapse"] == pytest.approx(200, rel=0.1)
    assert "1 constant coordinate" in str(lejepa.diagnose(changed(FIRST, 0, wide)))


def test_uneven_scales_are_not_called_correlation():
    found = effects(Z * np.r_[1.3, 0.55, np.ones(N - 2)])
    assert found == {"uneven_scale": pytest.approx(1.3 / 0.55, rel=0.1)}


@pytest.mark.parametrize("power", [0.5, 2.0])
def test_a_stretched_gaussian_is_not_blamed_for_its_shape(power):
    found = effects(Z * np.arange(1, N + 1) ** -power @ TURN + 5)
    assert found.keys() <= {"dimensional_collapse", "mean", "scale", "uneven_scale", "correlation"}


def test_outliers_hide_no_other_fault_and_are_located():
    result = lejepa.diagnose(changed(41, 1e12, changed(0, Z[1]) / 2))
    assert [finding.kind for finding in result.findings] == ["duplicates", "outliers", "scale"]
    assert "Row 41 " in result.findings[1].message
    assert result.findings[2].effect == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("width", [1, 2, N])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_ties_from_rounding_are_not_duplicates(width, dtype):
    h = torch.tensor(Z.reshape(-1, width)).to(dtype)
    assert effects(h) == effects(h.double()) == {}


def test_collapse_along_time_is_found_on_the_right_axis():
    views = Z.reshape(3, 1, 500, N) + 0.01 * np.random.default_rng(1).normal(size=(3, 4, 500, N))
    result = lejepa.diagnose(views)
    (finding,) = result.findings
    assert result.gaussian
    assert (finding.kind, finding.p_value) == ("axis_collapse", None)
    assert finding.effect == pytest.approx(1e-4, rel=0.05)
    assert "axis 1" in finding.message


def test_a_fault_in_one_slice_is_located():
    (finding,) = lejepa.diagnose(changed(np.s_[3, 5], 50, Z.reshape(5, 300, N))).findings
    assert finding.kind == "outliers"
    assert "1 of 5 slices; figures from h[3]" in finding.message


def walks(sequences, steps):
    """(sequences, steps, features), where every step is N(0, I)."""
    h = np.random.default_rng(2).normal(size=(sequences, steps, 8))
    for step in range(1, steps):
        h[:, step] = 0.8 * h[:, step - 1] + 0.6 * h[:, step]
    return h


@pytest.mark.parametrize("size", [(300, 2), (300, 4), (32, 100), (4, 200)], ids=str)
def test_batch_first_sequences_need_their_sample_axis(size):
    h = walks(*size)
    with pytest.raises(
        ValueError, match=r"if axis 1 holds time steps or views, pass sample_axis=0"
    ):
        lejepa.diagnose(h)
    result, time_first = lejepa.diagnose(h, sample_axis=0), lejepa.diagnose(h.swapaxes(0, 1))
    assert str(result) == str(time_first)
    assert (result.gaussian, result.shape) == (True, h.shape)
    assert not lejepa.diagnose(h, sample_axis=-2).gaussian


def test_findings_name_the_users_own_axes():
    frozen = changed(np.s_[5, 2], 50, np.repeat(Z[:, None], 3, 1))
    (outliers,) = lejepa.diagnose(frozen, sample_axis=0).findings
    assert "Row 5 " in outliers.message
    assert "figures from h[:, 2]" in outliers.message
    (collapse,) = lejepa.diagnose(frozen[:, :2], sample_axis=0).findings
    assert "Collapse along axis 1" in collapse.message
    for axis in -1, 2, -4:
        with pytest.raises(ValueError, match="sample_axis"):
            lejepa.diagnose(frozen, sample_axis=axis)


def test_slices_give_the_same_result_in_a_stack_as_alone(monkeypatch):
    h = np.random.default_rng(3).standard_t(3, size=(20, 75, 6))
    h[3], h[7, :9], h[8, :, 2], h[11, :2] = 1, h[7, -9:], 0, h[11, -1]
    together = lejepa.diagnose(h, sample_axis=1)
    monkeypatch.setattr(combine, "_STACK_ELEMENTS", 1)
    assert str(lejepa.diagnose(h, sample_axis=1)) == str(together)
    assert len(together.findings) >= 6


def test_the_result_does_not_depend_on_the_parts(monkeypatch):
    h = changed(np.s_[:4], Z[:4] * 100, Z + 0.5)
    whole = lejepa.diagnose(h)
    monkeypatch.setattr(sample, "_PART_ELEMENTS", 97 * N)
    parts = lejepa.diagnose(h)
    assert str(parts) == str(whole)
    assert parts.spectrum.values == pytest.approx(whole.spectrum.values, rel=1e-5)


def test_it_is_deterministic_and_leaves_everything_alone():
    h = torch.tensor(Z.T.copy()).float().T.requires_grad_()
    before, state, calls = h.detach().clone(), torch.get_rng_state(), []
    result = lejepa.diagnose(h, progress=lambda *call: calls.append(call))
    with torch.autocast("cpu"), torch.device("meta"):
        assert lejepa.diagnose(h) == result
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(h, before)
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[-1][1]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.p_value = 1


@pytest.mark.parametrize("rows", [2, 3, 7, 8, 9, 30])
@pytest.mark.parametrize("width", [1, 2, 8, 40])
def test_degenerate_samples_give_finite_answers(rows, width):
    z = Z.reshape(-1, 40)[:rows, :width]
    spike, line = changed(0, 1e9, z * 0), z[:, :1] * np.ones(width)
    for h in z, np.sign(z), z.round(), spike, line, np.eye(rows, width), z * 1e-160, z * 1e-80:
        result = lejepa.diagnose(h)
        assert 0 <= result.p_value <= 1
        assert result.gaussian == (not result.findings)
        assert "nan" not in repr(dataclasses.astuple(result))
    assert not lejepa.diagnose(z + 33.51).gaussian


@pytest.mark.parametrize(
    ("h", "cause"),
    [
        (Z[0], "shape"),
        (Z[:1], "2 samples or more"),
        (changed(17, np.nan), "row 17"),
        (Z * 1e100, "diverged"),
        (torch.zeros(1).expand(2, 16_385), "limit"),
        (torch.zeros(1).expand(10**6, 8_193), "limit"),
        (torch.zeros(1).expand(5_000, 16, 8), "second-to-last axis"),
    ],
)
def test_bad_input_is_refused(h, cause):
    with pytest.raises(ValueError, match=cause):
        lejepa.diagnose(h)
