import copy

import pytest
import torch
from torch import nn
from torch.utils import data
from torch.utils.data import DataLoader, TensorDataset

from lejepa import similarity


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def convnet():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(4),
        nn.Flatten(2),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(36, 3),
    )


def images(n=50, batch=16, shuffle=False):
    x = torch.randn(n, 2, 5, 5)
    return x, DataLoader(TensorDataset(x, x.sum((1, 2, 3))), batch, shuffle)


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 4)
        self.blocks = nn.ModuleList([nn.GRU(4, 4, batch_first=True)])
        self.shared, self.unused = nn.Tanh(), nn.Linear(1, 1)

    def forward(self, ids, attention_mask=None):
        return {"out": self.shared(self.blocks[0](self.shared(self.embed(ids)))[0])}


def test_every_batch_counts_for_2d_3d_and_4d_activations():
    model, (x, loader) = convnet(), images()
    found = similarity.collect(model, loader, ["0", "3", "6"])
    model.eval()
    for name, activation in found.items():
        torch.testing.assert_close(activation, model[: int(name) + 1](x).flatten(1))
    assert found["0"].min() < 0  # Read before the in-place ReLU.
    pooled = similarity.collect(model, loader, ["0"], pool="mean")["0"]
    torch.testing.assert_close(pooled, model[0](x).mean((2, 3)))


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_left_as_it_was(fails):
    model, (x, _) = convnet(), images()
    model[5].eval()
    state, modes = copy.deepcopy(model.state_dict()), [m.training for m in model.modules()]
    if fails:
        with pytest.raises(RuntimeError):
            similarity.collect(model, [x, x[:, :1]])
    else:
        similarity.stitch(model, model, "0", "2", [x], [x])
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert [m.training for m in model.modules()] == modes
    assert not any(m._forward_hooks for m in model.modules())


def test_dict_batches_padding_shared_layers_and_tuple_outputs():
    model, ids = Tokens(), torch.randint(20, (6, 5))
    mask = (torch.arange(5) < 3).expand(6, 5).long()
    batches = [{"ids": ids, "attention_mask": mask}, {"ids": ids[:, :3]}]
    found = similarity.collect(model, batches, pool="mean")
    assert list(found) == ["embed", "shared", "blocks.0", "shared#2"]
    for activation in found.values():
        torch.testing.assert_close(activation[:6], activation[6:])
    torch.testing.assert_close(similarity.collect(model, batches), found)
    with pytest.raises(ValueError, match="varying size"):
        similarity.collect(model, batches, pool="flatten")
    flat = similarity.collect(model, batches[:1], "embed", pool="flatten")["embed"]
    torch.testing.assert_close(flat, (model.embed(ids) * mask[..., None]).flatten(1))
    with pytest.raises(ValueError, match=r"did not run.*unused"):
        similarity.collect(model, batches, ["embed", "unused"])


def test_a_custom_forward_and_pool():
    model, ids = Tokens(), torch.randint(20, (6, 5))
    found = similarity.collect(
        model,
        [ids.tolist()],
        "embed",
        pool=lambda h: h[:, 0],
        forward=lambda m, b: m(torch.tensor(b)),
    )
    torch.testing.assert_close(found["embed"], model.embed(ids[:, 0]))


def test_torch_transformer_with_padding():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2)
    batch = {
        "src": torch.randn(3, 5, 4),
        "src_key_padding_mask": (torch.arange(5) > 2).repeat(3, 1),
    }
    found = similarity.collect(model, [batch])
    torch.testing.assert_close(found["layers.1"], model.eval()(**batch)[:, :3].mean(1))


def test_collect_refuses_what_it_cannot_line_up():
    model, (x, shuffled) = convnet(), images(shuffle=True)
    for arguments, message in [
        ((model, shuffled), "shuffles"),
        ((model, []), "no samples"),
        ((Tokens(), [x], ["embd"]), "no layer 'embd'; the nearest names are: embed"),
        (
            (nn.Sequential(nn.Flatten(0, 1), nn.Unflatten(0, (-1, 2))), [x], "0"),
            "no axis with one entry for each sample",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            similarity.collect(*arguments)


class Stream(data.IterableDataset):
    def __init__(self, order):
        self.order = order

    def __iter__(self):
        return (torch.full((3,), float(index)) for index in self.order())


def test_collect_refuses_every_loader_whose_order_changes():
    model, x = nn.Linear(3, 2), torch.arange(40.0)[:, None].expand(40, 3)
    for loader in [
        DataLoader(x, batch_sampler=data.BatchSampler(data.RandomSampler(x), 8, False)),
        DataLoader(x, None, sampler=data.BatchSampler(data.RandomSampler(x), 8, False)),
        DataLoader(x, 8, sampler=data.WeightedRandomSampler(torch.ones(40), 40)),
        DataLoader(Stream(lambda: torch.randperm(40)), 8),
    ]:
        with pytest.raises(ValueError, match="shuffles"):
            similarity.collect(model, loader)
    once = iter(range(40))
    for loader in [
        DataLoader(x, batch_sampler=iter(torch.arange(40).split(8))),
        DataLoader(Stream(lambda: range(40)), 8),
        DataLoader(Stream(lambda: once), 8),
        iter(x.split(8)),
    ]:
        torch.testing.assert_close(similarity.collect(model, loader)[""], model(x))


@pytest.mark.parametrize("options", [{}, {"debiased": True}, {"metric": "mutual_knn", "k": 3}])
def test_compare_models_does_not_depend_on_batches_or_their_order(options):
    first, second, (x, loader) = convnet(), convnet(), images(batch=7, shuffle=True)
    result = similarity.compare_models(first, second, loader, ["0", "6"], **options)
    xs, ys = similarity.collect(first, [x], ["0", "6"]), similarity.collect(second, [x])
    expected = similarity.compare(xs, ys, **options).scores
    torch.testing.assert_close(result.scores, expected, atol=1e-5, rtol=0)


def test_stitching_undoes_a_change_of_channels():
    target, (_, train), (_, test) = convnet(), images(), images()
    mixing = nn.Conv2d(4, 6, 1)
    source = nn.Sequential(copy.deepcopy(target[0]), mixing)
    result = similarity.stitch(source, target, "1", "0", train, test)
    assert (result.score, result.layer_r2) == pytest.approx((1, 1))
    assert result.target_score == 1
    assert result.ablated_score < 0
    torch.testing.assert_close(
        mixing.weight[..., 0, 0].T @ result.weight.float(), torch.eye(4), atol=1e-4, rtol=0
    )


def test_stitching_scores_held_out_data_and_weighs_batches_by_size():
    source, target = convnet().eval(), convnet().eval()
    (x, train), (held, test) = images(60), images(21)

    def loss(output, batch):
        return (output[:, 0] - batch[1]).square().mean()

    result = similarity.stitch(source, target, "6", "6", train, test, score=loss)
    with torch.no_grad():
        fit, unseen = (nn.functional.pad(source(a), (0, 1), value=1) for a in (x, held))
        mapped, wanted = unseen @ torch.linalg.lstsq(fit, target(x)).solution, target(held)
    whole = test.dataset.tensors
    assert result.score == pytest.approx(loss(mapped, whole).item(), rel=1e-4)
    assert result.target_score == pytest.approx(loss(wanted, whole).item(), rel=1e-4)
    r2 = 1 - (mapped - wanted).square().sum() / (wanted - wanted.mean(0)).square().sum()
    assert result.layer_r2 == pytest.approx(r2.item(), abs=1e-4)


def test_stitching_into_a_layer_that_returns_a_tuple():
    model, ids = Tokens(), torch.randint(20, (30, 5))
    same = similarity.stitch(model, model, "blocks.0", "blocks.0", [ids], [ids])
    other = similarity.stitch(Tokens(), model, "blocks.0", "blocks.0", [ids], [ids])
    assert same.score == pytest.approx(1)
    assert other.score < 0.9
    with pytest.raises(ValueError, match="runs 2 times"):
        similarity.stitch(model, model, "shared", "embed", [ids], [ids])


def test_stitching_refusals():
    model, (x, _) = convnet(), images()
    for arguments, message in [
        (("0", "6", [x], [x]), "differ in more than their features"),
        (("4", "4", [x[:20]], [x]), "20 training rows cannot determine a map from 36"),
        (("0", "0", [x], []), "test_batches holds no batches"),
    ]:
        with pytest.raises(ValueError, match=message):
            similarity.stitch(model, model, *arguments)
