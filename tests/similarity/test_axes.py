"""A layer's samples and features are found wherever they lie, or asked for."""

import pytest
import torch
from torch import nn

from lejepa import similarity


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def last_layer(model, batches, **options):
    name = str(len(model) - 1)
    return similarity.collect(model, batches, [name], **options)[name]


@pytest.mark.parametrize("channels", [4, 6], ids=["all axes equal", "axes differ"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (2, 1, 0, 3), (1, 2, 3, 0)])
def test_any_order_of_axes_gives_the_same_rows(channels, order):
    conv, x = nn.Conv2d(3, channels, 1), torch.randn(9, 3, 4, 4)
    model = nn.Sequential(conv, Apply(lambda h: h.permute(order).contiguous().relu()))
    rows = last_layer(model, x.split(4), pool="mean")
    torch.testing.assert_close(rows, conv(x).relu().mean((2, 3)))


def test_features_are_followed_through_gates_joins_and_channels_first_sequences():
    conv, gate = nn.Conv1d(3, 8, 1), nn.Conv1d(8, 1, 1)
    for function, tokens in [
        (lambda h: h * gate(h).sigmoid(), 7),
        (lambda h: torch.cat([h[:, 1:], h], 1), 8),
    ]:
        x = torch.randn(5, 3, tokens)
        rows = last_layer(nn.Sequential(conv, Apply(function)), [x], pool="mean")
        torch.testing.assert_close(rows, function(conv(x)).mean(2))


def test_a_layer_with_no_evidence_asks_for_its_feature_axis():
    model, x = nn.Sequential(nn.Tanh()), torch.randn(5, 3, 4)
    with pytest.raises(ValueError, match=r"feature_axis=\{'0': AXIS\}"):
        last_layer(model, [x], pool="mean")
    for axis, other in ({"0": 1}, 2), (-1, 1):
        rows = last_layer(model, [x], pool="mean", feature_axis=axis)
        torch.testing.assert_close(rows, x.tanh().mean(other))
    for axis, message in (0, "with samples on axis 0"), (3, "cannot be 3"):
        with pytest.raises(ValueError, match=message):
            last_layer(model, [x], pool="mean", feature_axis=axis)


def sequence_first():
    layer = nn.TransformerEncoderLayer(8, 2, 16)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).eval()


@pytest.mark.parametrize("size", [1, 5, 8], ids=["one sample", "five", "as many as tokens"])
@pytest.mark.parametrize("padded", [False, True])
def test_a_sequence_first_model_with_sequence_first_batches(size, padded):
    model, x = sequence_first(), torch.randn(8, 16, 8)
    hidden = torch.arange(8) >= torch.randint(1 if padded else 8, 9, (16, 1))
    batches = [
        {"src": src, "src_key_padding_mask": mask} if padded else src
        for src, mask in zip(x.split(size, 1), hidden.split(size), strict=True)
    ]
    found = similarity.collect(model, batches, pool="mean")
    expected = [model(x[~mask, i]).mean(0) for i, mask in enumerate(hidden)]
    assert list(found) == ["layers.0", "layers.1"]
    torch.testing.assert_close(found["layers.1"], torch.stack(expected))


def test_a_sequence_first_layer_inside_a_batch_first_model():
    model = nn.Sequential(Apply(lambda x: x.transpose(0, 1)), sequence_first())
    x = torch.randn(12, 6, 8)
    tokens = model(x).transpose(0, 1)
    for options, expected in [
        ({}, tokens.flatten(1)),
        ({"pool": "cls"}, tokens[:, 0]),
        ({"pool": "last", "forward": lambda m, batch: m(batch)}, tokens[:, -1]),
        ({"pool": lambda h: h[0]}, tokens[:, 0]),
    ]:
        torch.testing.assert_close(last_layer(model, x.split(6), **options), expected)
    with pytest.raises(ValueError, match="samples on axis 1"):
        last_layer(model, x.split(6), pool=lambda h: h[:, 0])
    with pytest.raises(ValueError, match="no first or last token"):
        last_layer(nn.Sequential(nn.Conv2d(6, 2, 1)), [x[..., None]], pool="cls")


def test_a_batch_that_cannot_be_resized_asks_for_the_sample_axis():
    gru, state, x = nn.GRU(3, 4), torch.zeros(1, 5, 4), torch.randn(7, 5, 3)

    def collected(**options):
        return similarity.collect(
            gru, [x], pool="last", forward=lambda m, b: m(b, state), **options
        )

    with pytest.raises(ValueError, match="which axis holds its samples"):
        collected()
    torch.testing.assert_close(collected(sample_axis=1)[""], gru(x)[0][-1])


def test_a_model_that_draws_random_numbers_is_not_taken_to_mix_its_samples():
    noisy = nn.Sequential(nn.Conv2d(3, 4, 1), Apply(lambda h: h + torch.randn_like(h)))
    assert last_layer(noisy, [torch.randn(6, 3, 5, 5)], pool="mean").shape == (6, 4)


class Padded(nn.Module):
    def __init__(self, stride=1):
        super().__init__()
        self.embed, self.thin = nn.Embedding(30, 4), Apply(lambda h: h[:, ::stride])

    def forward(self, ids, attention_mask):
        return self.thin(self.embed(ids))


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_that_the_users_forward_adds_is_left_out(side):
    model, texts = Padded(), ["a", "bcd", "efghi", "jk"]

    def ids(text):
        return torch.tensor([ord(letter) - 96 for letter in text])

    def forward(model, batch):
        padded = nn.utils.rnn.pad_sequence(list(map(ids, batch)), True, padding_side=side)
        return model(padded, padded > 0)

    alone = [model.embed(ids(text)) for text in texts]
    for pool, one in (
        (None, lambda h: h.mean(0)),
        ("cls", lambda h: h[0]),
        ("last", lambda h: h[-1]),
    ):
        rows = similarity.collect(model, [texts], "embed", pool=pool, forward=forward)["embed"]
        torch.testing.assert_close(rows, torch.stack([one(h) for h in alone]))


def test_a_mask_that_does_not_fit_a_layer_is_refused():
    ids = torch.randint(30, (3, 6))
    with pytest.raises(ValueError, match="no single mask fits the 3 tokens"):
        similarity.collect(Padded(2), [{"ids": ids, "attention_mask": torch.ones(3, 6).tril(2)}])


def test_stitching_between_layouts_ignores_padding():
    source, target = Padded(), Padded()
    with torch.no_grad():
        source.embed.weight[1:] = target.embed.weight[1:] @ torch.randn(4, 4)
    ids = torch.randint(1, 30, (40, 6)) * (torch.arange(6) < torch.randint(1, 7, (40, 1)))
    batches = [{"ids": ids, "attention_mask": ids > 0}]
    result = similarity.stitch(source, target, "embed", "embed", batches, batches)
    assert (result.layer_r2, result.score) == pytest.approx((1, 1))

    conv, x = nn.Conv1d(3, 5, 1), torch.randn(5, 3, 5)
    turned = nn.Sequential(conv, Apply(lambda h: h.permute(2, 0, 1)), nn.Linear(5, 2))
    assert similarity.stitch(conv, turned, "", "1", [x], [x]).score == pytest.approx(1)
