import pytest
import torch

from robotrl.networks.attention import Attention, RowSet
from robotrl.networks.mlp import Reflection
from robotrl.networks.normalizer import Normalizer
from robotrl.robots.symmetry import SCALAR, VECTOR

PEOPLE, POSTS = RowSet(5, VECTOR, mutual=True), RowSet(2, VECTOR + SCALAR)
FEATURES = VECTOR + PEOPLE.mirror + POSTS.mirror


def joined(own, people, posts):
    return torch.cat([own, people.flatten(1), posts.flatten(1)], dim=1)


@pytest.fixture
def parts():
    torch.manual_seed(0)
    own, people, posts = torch.randn(6, 3), torch.randn(6, 5, 4), torch.randn(6, 2, 5)
    people[..., -1], posts[..., -1] = torch.arange(5) < torch.arange(6)[:, None], 1
    return Attention(FEATURES, (PEOPLE, POSTS), 16), own, people, posts


def test_order_and_unused_rows_do_not_matter_but_used_ones_do(parts):
    attention, own, people, posts = parts
    usual = attention(joined(own, people, posts))
    other = (people * people[..., -1:])[:, [3, 0, 4, 2, 1]]
    assert torch.allclose(attention(joined(own, other, posts.flip(1))), usual, atol=1e-5)
    assert not usual[0, 3:19].any()  # nobody there
    people[:, 0, 0] += 1
    assert ((attention(joined(own, people, posts)) - usual).abs().amax(dim=1)[1:] > 1e-3).all()


def test_symmetric_weights_make_it_symmetric(parts):
    attention, *inputs = parts
    for weights, mirror in attention.mirrored_parameters():
        weights.data += Reflection(mirror)(weights.data.flatten()).view_as(weights)
        weights.data /= 2
    assert len(attention.mirrored_parameters()) == len(list(attention.parameters()))
    x = joined(*inputs)
    assert torch.allclose(attention(Reflection(FEATURES)(x)), Reflection(attention.mirror)(attention(x)), atol=1e-5)


def test_columns_after_the_sets_are_kept(parts):
    _, own, people, posts = parts
    attention = Attention(FEATURES + VECTOR, (PEOPLE, POSTS), 8, end=len(FEATURES))
    found = attention(torch.cat([joined(own, people, posts), 2 * own], dim=1))
    assert found.shape[1] == len(attention.mirror) == 22
    assert torch.equal(found[:, :6], torch.cat([own, 2 * own], dim=1))


def test_a_normalizer_leaves_raw_columns_alone():
    normalizer, x = Normalizer(3, raw=range(1, 3)), torch.tensor([[4.0, 4, 1], [6, 6, 1]])
    normalizer.update(x, torch.ones(2))
    assert torch.allclose(normalizer(x), torch.tensor([[-1.0, 4, 1], [1, 6, 1]]), atol=1e-4)


def test_without_attention_every_row_counts_alike(parts):
    _, own, people, posts = parts
    attention, each = Attention(FEATURES, (PEOPLE, POSTS), 16, attends=False), []
    for row in range(5):
        people[..., -1] = torch.arange(5) == row
        each.append(2 * attention(joined(own, people, posts))[:, 3:19])
    people[..., -1] = 1
    assert torch.allclose(attention(joined(own, people, posts))[:, 3:19], sum(each) / 6, atol=1e-5)
