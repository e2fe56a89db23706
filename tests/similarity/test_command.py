import numpy as np
import pytest

from lejepa import similarity
from tests.similarity import reference

X, Y = reference.pair(60, 6, 8)
AWKWARD = "<b>$\\no$ [red]"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", layer10=Y, layer2=X.reshape(60, 2, 3))
    np.savez("b.npz", **{AWKWARD: X, "c": Y, "d": X**2, "e": Y**2})
    np.savetxt("y.csv", Y, delimiter=",")
    np.save("x.npy", X)


def test_json_holds_the_library_result(cli):
    result = cli("compare", "a.npz", "y.csv", "--debiased", "--permutations", 19, "--json").json()
    expected = similarity.compare([X, Y], Y, permutations=19, debiased=True)
    assert (result["layers_x"], result["layers_y"]) == (["layer2", "layer10"], ["y.csv"])
    np.testing.assert_allclose(result["scores"], expected.scores)
    assert (result["p_value"], result["threshold"]) == pytest.approx((0.05, expected.threshold))


@pytest.mark.parametrize("metric", similarity.METRICS)
def test_every_metric_is_offered(cli, metric):
    assert metric in cli("compare", "--help").out
    result = cli("compare", "x.npy", "a.npz:layer10", "--metric", metric, "--json").json()
    assert result["scores"] == [[pytest.approx(getattr(reference, metric)(X, Y))]]


def test_table_plot_and_report_keep_names_as_text(cli, tmp_path):
    outputs = "--plot", "map.PNG", "--report", "map.html"
    outcome = cli("compare", "a.npz", "b.npz", "--permutations", 19, *outputs)
    assert outcome.status == 0, outcome.err
    assert f"[0] {AWKWARD}" in outcome.out
    assert f"layer2   1.000  {reference.cka(X, Y):.3f}" in outcome.out
    assert "p = 0.05" in outcome.out
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "map.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "--overwrite" in cli("compare", "a.npz", "b.npz", *outputs[:2]).refusal()


def test_a_stack_of_layers_is_never_taken_for_samples(cli):
    np.save("stack.npy", np.stack([X, X**2, X**3]))
    assert "--first-axis" in cli("compare", "stack.npy", "stack.npy").refusal()
    result = cli("compare", "stack.npy", "y.csv", "--first-axis", "layers", "--json").json()
    assert result["scores"][1] == [pytest.approx(reference.cka(X**2, Y))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["short.npy"], "x.npy has 60, short.npy has 9"),
        (["dead.npz"], "layer relu of the second input is the same for every sample"),
        (["y.csv", "--metric", "cosine"], "unknown metric"),
        (["y.csv", "-k", 3], "cka has no option k"),
        (["y.csv", "--bandwidth", 2], "needs --kernel rbf"),
        (["y.csv", "--plot", "x.npy", "--overwrite"], "must end in .png"),
    ],
)
def test_refusals(cli, arguments, message):
    np.save("short.npy", X[:9])
    np.savez("dead.npz", conv=X, relu=0 * X)
    assert message in cli("compare", "x.npy", *arguments).refusal()


def test_a_middle_axis_is_never_taken_for_tokens_or_for_layers(cli):
    np.save("stack.npy", np.stack([X, X**2, X**3], 1))
    assert "--layer-axis 1" in cli("compare", "stack.npy", "y.csv").refusal()
    layers = cli("compare", "stack.npy", "y.csv", "--layer-axis", 1, "--json").json()
    assert layers["scores"][1] == [pytest.approx(reference.cka(X**2, Y))]
    flat = cli("compare", "stack.npy", "y.csv", "--first-axis", "samples", "--json").json()
    assert flat["scores"] == [[pytest.approx(reference.cka(np.hstack([X, X**2, X**3]), Y))]]
