import dataclasses
import re

import numpy as np
import pytest

import lejepa
from benchmarks.certificate_zoo import latent_episodes

RHO = 0.9
Z, NOISE = np.random.default_rng(0).normal(size=(2, 4000, 3))
Z_NEXT = RHO * Z + (1 - RHO**2) ** 0.5 * NOISE
H, H_NEXT = (z + 0.05 * (z**2 - 1) for z in (Z, Z_NEXT))


@pytest.fixture
def files(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "<i>.npz", **arrays)
        return [f"{tmp_path}/<i>.npz:{key}" for key in arrays]

    return save


def test_json_is_the_certificate_with_its_assumptions(cli, files):
    h, h_next, *latents = files(h=H, h_next=H_NEXT, z=Z, z_next=Z_NEXT)
    options = "--rho", RHO, "--confidence", 0.99, "--latents", *latents, "--json"
    found = cli("certify", h, h_next, *options).json()
    assert len(found.pop("assumptions")) == 4
    expected = lejepa.certify(H, H_NEXT, RHO, latents=(Z, Z_NEXT), confidence=0.99)
    assert found == pytest.approx(dataclasses.asdict(expected))


@pytest.mark.parametrize(
    ("scale", "rho", "verdict"),
    [
        (1, RHO, f"at most {lejepa.certify(H, H_NEXT, RHO).upper:.3g}, with 95% confidence"),
        (3, RHO, "too loose to mean anything"),
        (0, RHO, "too loose to mean anything"),
        (1, 0.5, "No certificate"),
    ],
)
def test_summary_and_report_give_the_verdict_and_assumptions(
    cli, files, tmp_path, scale, rho, verdict
):
    report = tmp_path / "report.html"
    sources = files(h=H * scale, h_next=H_NEXT * scale)
    summary = cli("certify", *sources, "--rho", rho, "--report", report).out
    page = report.read_text()
    for words in verdict, "Gaussian", "Ornstein–Uhlenbeck", f"is {rho}", "pairs are independent":
        assert words in summary
        assert words in page
    assert ("too loose" in summary) == ("too loose" in verdict)
    assert ("data:image/png" in page) == (verdict != "No certificate")
    assert "&lt;i&gt;.npz:h_next" in page
    assert "<i>" not in page


@pytest.mark.parametrize(("later", "cause"), [(H_NEXT[1:], "has 3999"), (H_NEXT[:, :2], "columns")])
@pytest.mark.parametrize("command", ["certify", "dynamics"])
def test_bad_input_names_the_files(cli, files, command, later, cause):
    line = cli(command, *files(h=H, later=later)).refusal()
    assert cause in line
    assert "npz:later" in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.npy", "either the two files"),
        ("a.npy b.npy --episodes c.npy", "either the two files"),
        ("a.npy b.npy --latent-episodes c.npy", "goes with"),
        ("a.npy b.npy --rho 1", "rho must lie"),
        ("a.npy b.npy --rho 0,95", "rho must lie"),
        ("a.npy b.npy --rho high", "--rho takes"),
    ],
)
def test_bad_options(cli, arguments, cause):
    assert cause in cli("certify", *arguments.split()).refusal()


EPISODES = latent_episodes(30, 200, 2, np.random.default_rng(0), RHO).numpy()


def test_a_table_of_episodes_gives_the_same_certificate(cli, tmp_path):
    episode, step = np.indices(EPISODES.shape[:2]).reshape(2, -1)
    rows = np.column_stack((episode, step, EPISODES.reshape(-1, 2)))
    path, formats = tmp_path / "h.csv", ["%d", "%d", "%.8f", "%.8f"]
    np.savetxt(path, rows, formats, ",", header="episode,step,a,b", comments="")
    found = cli("certify", "--episodes", path, "--lag", 2, "--rho", "0.81,0.81", "--json").json()
    expected = lejepa.certify(episodes=EPISODES, lag=2, rho=(0.81, 0.81))
    assert found["upper"] == pytest.approx(expected.upper, rel=1e-4)
    assert (found["rho"], found["source"]) == ([0.81, 0.81], "episodes")


def test_the_wording_says_what_the_bound_is_about(cli, files, tmp_path):
    h, z = files(h=EPISODES[..., :1], z=EPISODES)
    estimated = cli("certify", "--episodes", h, "--report", tmp_path / "report.html").out
    assert "If the search for a slower function missed nothing" in estimated
    assert "rotation of 1 latent is" in estimated
    assert "may have more latents" in estimated
    known = cli("certify", "--episodes", h, "--latent-episodes", z, "--rho", RHO).out
    assert "The world has 2, so some are missing" in known


def test_a_refusal_does_not_lead_to_a_rho_that_passes(cli, files):
    summary = cli("certify", *files(h=H, h_next=H_NEXT), "--rho", 0.5).out
    assert "leave it out" in summary
    assert not re.search(r"0\.(89|9)|delta|too low,", summary)


def test_dynamics_prints_and_reports_its_findings(cli, files, tmp_path):
    h = np.concatenate((EPISODES, EPISODES[..., :1] ** 2), -1)
    (source,), report = files(h=h), tmp_path / "report.html"
    expected = lejepa.dynamics(episodes=h)
    found = cli("dynamics", "--episodes", source, "--json").json()
    assert found["correlations"] == pytest.approx(expected.correlations)
    assert [finding["kind"] for finding in found["findings"]] == [f.kind for f in expected.findings]
    summary = cli("dynamics", "--episodes", source, "--report", report).out
    page = report.read_text()
    for words in "There seem to be 2 latents", "Direction 3 is only a function", "time scale":
        assert words in summary
        assert words in page
    assert "data:image/png" in page
    assert "<i>" not in page
