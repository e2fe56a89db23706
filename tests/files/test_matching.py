"""Two tables of the same samples, saved in different orders."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from lejepa._files.arrays import read_array, read_labels, read_matched
from lejepa._files.formats import TableOptions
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


IDS = np.array([f"img{row}" for row in range(40)])
Y = np.arange(40) % 4
SHUFFLE = np.random.default_rng(1).permutation(40)


def save_features(ids, how):
    frame = PLAIN.set_axis(ids)
    name, save = {
        "unnamed": ("x.csv", frame.to_csv),
        "named": ("x.csv", lambda path: frame.to_csv(path, index_label="patient")),
        "parquet": ("x.parquet", frame.to_parquet),
        "npz": ("x.npz", lambda path: np.savez(path, h=X, ids=ids)),
        "pt": ("x.pt", lambda path: torch.save({"h": X, "sample_ids": ids.tolist()}, path)),
    }[how]
    save(name)
    return name


def labels_for(features, labels, join=None):
    read_array(features, matching := Matching(options=TableOptions(join=join)))
    return read_labels(labels, 40, matching).tolist()


@pytest.mark.parametrize("how", ["unnamed", "named", "parquet", "npz", "pt"])
@pytest.mark.parametrize("ids", [IDS, 1000 + 7 * np.arange(40)], ids=["text", "numbers"])
@pytest.mark.parametrize("labels", ["y.csv", "y.npz"])
def test_ids_are_found_whatever_they_are_called(how, ids, labels):
    features = save_features(ids, how)
    for order in np.arange(40), SHUFFLE:
        pd.DataFrame({"image_id": ids[order], "label": Y[order]}).to_csv("y.csv", index=False)
        np.savez("y.npz", index=ids[order], labels=Y[order])
        assert labels_for(features, labels, join=True) == Y.tolist()
        assert labels_for(features, labels, join=False) == Y[order].tolist()
    with pytest.raises(ValueError, match=r"different orders.*--join.*--no-join"):
        labels_for(features, labels)


def test_a_join_takes_labels_for_more_samples_and_refuses_those_for_fewer():
    features = save_features(IDS, "unnamed")
    labels = pd.DataFrame({"file": [*IDS, "more"], "label": [*Y, 9]})[::-1]
    labels.to_csv("y.csv", index=False)
    assert labels_for(features, "y.csv", join=True) == Y.tolist()
    with pytest.raises(ValueError, match=r"different samples.*--join"):
        labels_for(features, "y.csv")
    labels[:-1].to_csv("y.csv", index=False)
    for join in None, True:
        with pytest.raises(ValueError, match=r"lacks 1 of the samples .* 'img0'"):
            labels_for(features, "y.csv", join)


@pytest.mark.parametrize(
    ("ids", "join", "cause"),
    [
        (np.char.add(IDS, ".png"), None, "lacks 40"),
        (IDS.astype(object), None, "is pickled"),
        (np.zeros(40), True, "share no ids"),
    ],
)
def test_ids_that_cannot_be_compared_are_refused(ids, join, cause):
    np.savez("y.npz", labels=Y, **{"ids" if ids.any() else "weights": ids})
    with pytest.raises(ValueError, match=cause):
        labels_for(save_features(IDS, "npz"), "y.npz", join)


def test_episode_and_step_are_one_id(cli):
    frame = PLAIN.assign(episode=np.arange(40) // 10, step=np.arange(40) % 10)
    frame.to_csv("a.csv", index=False)
    frame.sort_values(["episode", "e0"]).to_parquet("b.parquet", index=False)
    assert "episode with step" in cli("compare", "a.csv", "b.parquet").err
    joined = cli("compare", "a.csv", "b.parquet", "--join", "--json").json()
    assert joined["scores"] == [[pytest.approx(1)]]


def test_every_layer_is_joined(cli):
    np.savez("a.npz", h=X, names=IDS)
    np.savez("b.npz", early=X[SHUFFLE], late=2 * X[SHUFFLE], paths=IDS[SHUFFLE])
    assert cli("compare", "a.npz", "b.npz").status == 2
    joined = cli("compare", "a.npz", "b.npz", "--join", "--json").json()
    assert joined["scores"] == [pytest.approx([1, 1])]


def test_the_next_frames_are_other_samples(saved):
    frames = PLAIN.set_axis(IDS).rename_axis("id")
    x, x_next = read_matched(*saved(frames[:-1], frames[1:]))
    assert (x.tolist(), x_next.tolist()) == (X[:-1].tolist(), X[1:].tolist())


@pytest.mark.parametrize(
    ("names", "key"),
    [("cba", ""), ("CBA", ""), ("cba", ":a..c"), (["c_mm", "b_mm", "a_mm"], ""), ("cbz", ":z,b,c")],
)
def test_a_model_s_features_are_found_by_name(names, key):
    pd.DataFrame(X[:, ::-1], columns=list(names)).to_csv("x.csv", index=False)
    assert read_array(f"x.csv{key}", Matching(list("abc"))).tolist() == X.tolist()


def test_a_model_takes_its_own_features_and_no_others():
    frame = pd.DataFrame(X, columns=list("abc"))
    frame.assign(reward=X[:, 0], action=Y).to_csv("more.csv")
    assert read_array("more.csv", Matching(list("abc"))).tolist() == X.tolist()
    frame.rename(columns={"a": "z"}).to_csv("renamed.csv")
    with pytest.raises(ValueError, match="z, b, c, where a, b, c are expected"):
        read_array("renamed.csv", Matching(list("abc")))


def test_labels_never_stay_among_the_features(cli):
    noise = pd.DataFrame(np.random.default_rng(0).integers(5, size=(40, 4)), columns=list("abcd"))
    noise.to_csv("d.csv", index=False)
    noise[["b"]].to_csv("y.csv", index=False)
    Path("link.csv").symlink_to("d.csv")
    for spelling in "d.csv", "./d.csv", "link.csv", Path("d.csv").absolute():
        assert (
            read_array(spelling, targets="d.csv:b").tolist() == noise[list("acd")].values.tolist()
        )
    assert "includes column 'b'" in cli("redunet", "d.csv:a..d", "link.csv:b").refusal()
    noise.rename(columns={"b": "label"}).to_csv("named.csv", index=False)
    assert "includes column 'label'" in cli("redunet", "named.csv:a..d", "named.csv").refusal()
    assert "column 'b' equals the labels" in cli("redunet", "d.csv", "y.csv").refusal()


def test_groups_of_one_file_are_held_to_their_own_ids(cli):
    groups = {"a": {"h": X, "ids": IDS}, "b": {"h": X[SHUFFLE], "ids": IDS[SHUFFLE]}}
    torch.save(groups, "both.pt")
    assert "different orders" in cli("compare", "both.pt:a.h", "both.pt:b.h").err
    np.savez("one.npz", h=X, g=X, ids=IDS.astype(object))
    assert cli("compare", "one.npz:h", "one.npz:g").status == 0


def test_positions_are_taken_in_the_order_given():
    np.savetxt("a.csv", X)
    np.savetxt("b.csv", X[:, ::-1])
    for sources in ("a.csv", "b.csv:3,2,1"), ("b.csv:3,2,1", "a.csv"):
        assert torch.equal(*read_matched(*sources))
