import pytest
import torch

from robotrl.engines import CPU
from robotrl.tasks.dice import Dice
from robotrl.tasks.starts import StartBuffer


def numbered(*numbers):
    values = torch.tensor(numbers, dtype=torch.float32)
    return {"number": values, "pair": torch.stack([values, -values], dim=1)}


def shares_drawn(buffer):
    drawn = buffer.draw(Dice(0, CPU), 20_000)
    assert torch.equal(drawn["pair"][:, 1], -drawn["number"])
    numbers, counts = drawn["number"].unique(return_counts=True)
    return dict(zip(numbers.tolist(), (counts / 20_000).tolist(), strict=True))


def test_only_wanted_rows_are_kept_and_the_oldest_make_room():
    buffer = StartBuffer(numbered(0), 4)
    buffer.add(numbered(1, 2, 3), torch.tensor([True, False, True]))
    assert set(shares_drawn(buffer)) == {1, 3}
    buffer.add(numbered(4, 5, 6))
    assert set(shares_drawn(buffer)) == {3, 4, 5, 6}
    buffer.add(numbered(*range(10, 20)))
    assert set(shares_drawn(buffer)) == {16, 17, 18, 19}


def test_draws_follow_the_weights():
    buffer = StartBuffer(numbered(0), 4)
    buffer.add(numbered(1, 2, 3, 4))
    buffer.weight.copy_(torch.tensor([0, 3, 0, 1]))
    assert shares_drawn(buffer) == pytest.approx({2: 0.75, 4: 0.25}, abs=0.02)


def test_a_share_of_starts_is_replaced_and_none_while_it_is_empty():
    buffer, usual, dice = StartBuffer(numbered(0), 4), numbered(*[9] * 5000), Dice(0, CPU)
    assert (buffer.mixed(usual, dice)["number"] == 9).all()
    buffer.add(numbered(1))
    buffer.share.fill_(0.3)
    mixed = buffer.mixed(usual, dice)
    assert (mixed["number"] == 1).float().mean() == pytest.approx(0.3, abs=0.03)
    assert torch.equal(mixed["pair"][:, 0], mixed["number"])


def test_its_tensors_are_all_that_a_checkpoint_needs():
    buffer, restored = StartBuffer(numbered(0), 3), StartBuffer(numbered(0), 3)
    buffer.add(numbered(1, 2))
    for name, tensor in restored.tensors("starts").items():
        tensor.copy_(buffer.tensors("starts")[name])
    restored.add(numbered(3, 4))
    assert set(shares_drawn(restored)) == {2, 3, 4}
