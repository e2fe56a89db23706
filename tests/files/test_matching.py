"""Two tables of the same samples, saved in different orders."""

import numpy as np
import pandas as pd
import pytest

from lejepa._files.arrays import read_array, read_labels, read_matched
from lejepa._files.matching import Matching

X = np.random.default_rng(0).normal(size=(40, 3)).round(5)
PLAIN = pd.DataFrame(X, columns=["e0", "e1", "e2"])
NAMED = PLAIN.assign(Name=[f"s{row}" for row in range(40)])


@pytest.fixture
def saved(tmp_path):
    def save(first, second):
        first.to_csv(tmp_path / "a.csv")
        second.to_csv(tmp_path / "b.csv")
        return tmp_path / "a.csv", tmp_path / "b.csv"

    return save


@pytest.mark.parametrize("command", [["compare"], ["certify", "--rho", 0.9]])
@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (PLAIN, PLAIN.sort_values("e0"), "the index"),
        (NAMED, NAMED.sort_values("Name", ignore_index=True), "'Name'"),
    ],
    ids=["index", "renumbered"],
)
def test_samples_in_another_order_are_refused(cli, saved, command, first, second, cause):
    outcome = cli(*command, *saved(first, second))
    assert outcome.status == 2
    assert f"different orders, by {cause}" in outcome.err


def test_labels_in_another_order_are_refused(saved):
    features, labels = saved(PLAIN, pd.DataFrame({"label": X[:, 0] > 0}).sort_values("label"))
    read_array(features, matching := Matching())
    with pytest.raises(ValueError, match="different orders"):
        read_labels(labels, 40, matching)


@pytest.mark.parametrize(
    "second",
    [NAMED.set_axis(range(39, -1, -1)), PLAIN.set_axis(range(1, 41)), PLAIN[["e2", "e0", "e1"]]],
    ids=["sorted by name with its old index", "the next frames", "columns in another order"],
)
def test_tables_that_match_are_read_alike(saved, second):
    for x in read_matched(*saved(NAMED, second)):
        np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize("vectors", [X.tolist(), list(np.tile(X, 9))], ids=["lists", "arrays"])
def test_a_vector_in_each_cell_is_not_passed_over_for_the_other_columns(tmp_path, vectors):
    pd.DataFrame({"score": X[:, 0], "embedding": vectors}).to_csv(tmp_path / "h.csv")
    np.testing.assert_array_equal(read_array(tmp_path / "h.csv"), vectors)
