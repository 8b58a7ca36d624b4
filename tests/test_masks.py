"""Properties of the mask operators and of parent selection."""

from collections import Counter
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopipe.feature_selection.selection import SELECTIONS
from autopipe.space import masks
from autopipe.space.masks import CROSSOVERS, Bounds

generators = st.integers(0, 2**32).map(Random)


@st.composite
def any_bounds(draw):
    width = draw(st.integers(1, 70))
    required = masks.mask_of(draw(st.sets(st.integers(0, width - 1), max_size=3)))
    low = draw(st.integers(max(1, required.bit_count()), width))
    return Bounds(width, low, draw(st.integers(low, width)), required)


def is_allowed(mask, bounds):
    return mask <= bounds.everything and bounds.low <= mask.bit_count() <= bounds.high and not bounds.required & ~mask


@given(any_bounds(), generators, st.none() | st.floats(0, 1), st.sampled_from(list(CROSSOVERS)))
def test_every_operator_keeps_the_bounds(bounds, rng, rate, kind):
    first, second = (bounds.random(rng.randint(0, bounds.width), rng) for _ in range(2))
    children = masks.flip_bits(first, bounds, rate, rng), masks.cross(first, second, bounds, kind, rng)
    ranked = bounds.first_of(rng.sample(range(bounds.width), bounds.width), rng.randint(0, 99))
    assert all(is_allowed(mask, bounds) for mask in (first, second, ranked, *children))


@given(any_bounds(), generators)
def test_repair_changes_as_little_as_it_can(bounds, rng):
    mask = rng.getrandbits(bounds.width) | bounds.required
    needed = max(0, bounds.low - mask.bit_count(), mask.bit_count() - bounds.high)
    assert (bounds.repair(mask, rng) ^ mask).bit_count() == needed


@given(st.sets(st.integers(0, 200), min_size=1))
def test_a_mask_survives_its_other_forms(columns):
    mask = masks.mask_of(columns)
    assert masks.positions(mask).tolist() == sorted(columns)
    assert masks.from_text(masks.to_text(mask, 201)) == mask
    assert set(masks.positions(masks.move(mask, [None, *range(200)]))) == {c - 1 for c in columns if c}


@pytest.mark.parametrize(("kind", "cuts"), [("one_point", {1}), ("two_point", {2}), ("multi_point", set(range(3, 11)))])
def test_crossovers_cut_where_they_say(kind, cuts):
    bounds, rng = Bounds(40, 1, 40), Random(0)
    children = [masks.to_text(masks.cross(bounds.everything, 0, bounds, kind, rng), 40) for _ in range(300)]
    assert {sum(a != b for a, b in pairwise(child)) for child in children} == cuts


def test_bits_flip_at_their_rate_or_in_balance():
    bounds, rng, mask = Bounds(1000, 1, 1000), Random(0), masks.mask_of(range(10))
    flips = [(masks.flip_bits(mask, bounds, 0.1, rng) ^ mask).bit_count() for _ in range(300)]
    assert np.mean(flips) == pytest.approx(100, abs=2)
    assert np.mean([masks.flip_bits(mask, bounds, None, rng).bit_count() for _ in range(999)]) == pytest.approx(
        10, 0.02
    )


@pytest.mark.parametrize("name", SELECTIONS)
@pytest.mark.parametrize("top", [-100.0, 2.0, 100.0])
def test_selection_favours_the_better_whatever_the_sign(name, top):
    ranked, rng = [SimpleNamespace(score=top - place, place=place) for place in range(6)], Random(0)
    draws = Counter(SELECTIONS[name](ranked, 3, rng).place // 2 for _ in range(2000))
    assert draws[0] > 1.3 * draws[1] >= 1.3 * draws[2]
