"""Strings are read by their letters, and integers as codes, where that tells something; and nowhere else."""

import numpy as np
import pytest
from helpers import beside_noise, held_out_score, problem_of

ROWS = 600
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, ROWS)


def scrambled(signs, good, bad):
    return ["".join(RNG.permutation([*RNG.choice(list(signs), 9), good if y else bad])) for y in Y]


STRINGS = {
    "Japanese": scrambled("のはがをにでともやかな商品配送店値段色形", "最高", "残念"),
    "Thai": scrambled("กขคงจฉชซญดตถทธนบปผพฟ", "ดีมาก", "แย่"),
    "addresses": [f"shop{RNG.integers(1e5)}.example/{'cart' if y else 'help'}?id={RNG.integers(1e6)}" for y in Y],
    "surnames": ["".join(RNG.choice(list("aeiouklmnrst"), 6)) + ("ová" if y else "sky") for y in Y],
    "codes with a serial number": [f"{'XK' if y else 'BR'}-{i:05}" for i, y in enumerate(Y)],
    "codes that repeat": [f"{'XK' if y else 'BR'}{RNG.integers(400) * 7919}" for y in Y],
    "tags": [[*RNG.choice(list("abcdefgh"), 3), *["sale"] * y] for y in Y],
}


@pytest.mark.filterwarnings("ignore:The columns")
@pytest.mark.parametrize("name", STRINGS)
def test_strings_that_mean_something_are_learned_from(searcher, name):
    assert held_out_score(searcher, beside_noise(STRINGS[name]), Y) > 0.95


def test_a_weak_effect_of_letters_shows_beside_a_strong_number():
    X = beside_noise(STRINGS["addresses"])
    assert problem_of(X, 50 * X["noise"] + Y).kinds["c"] == "text"


@pytest.mark.parametrize(
    "cells",
    [
        [f"{RNG.integers(2**60):x}" for _ in Y],
        [f"ID{i:05}" for i in range(ROWS)],
        [f"2024/{i // 50}/{37 * i}" for i in range(ROWS)],
        [f"clip_{i:05}.mp3" for i in range(ROWS)],
        [f"Order no {i}" for i in range(ROWS)],
        [f"{i + 4096:x}" for i in range(ROWS)],
    ],
    ids=["random", "serial", "with skips", "file names", "in words", "hexadecimal"],
)
def test_identifiers_are_left_out_even_if_the_rows_are_sorted_by_target(cells):
    assert problem_of(beside_noise(cells), np.sort(Y)).kinds["c"] == "identifier"


def test_a_serial_number_is_left_out_after_shuffling_too():
    order = np.random.default_rng(0).permutation(ROWS)
    assert problem_of(beside_noise([f"INV-{i:05}-2024" for i in order]), np.sort(Y)[order]).kinds["c"] == "identifier"


def test_the_holdout_has_no_say_in_which_strings_are_kept():
    X = beside_noise([f"{RNG.integers(2**60):x}" for _ in Y])
    held = problem_of(X, Y, holdout=0.5).holdout[1]
    X.loc[held, "c"] = np.array(STRINGS["addresses"])[held]
    assert (problem_of(X, Y).kinds["c"], problem_of(X, Y, holdout=0.5).kinds["c"]) == ("text", "identifier")


def test_repeated_integers_are_also_tried_as_categories(searcher):
    rng = np.random.default_rng(0)
    store = rng.integers(0, 400, 6000)
    y = rng.normal(size=400)[store] + rng.normal(0, 0.5, 6000)
    assert held_out_score(searcher, beside_noise(10**8 + store), y) > 0.7


def test_a_smooth_effect_of_an_integer_is_no_code():
    age = np.random.default_rng(0).integers(18, 80, 6000)
    assert problem_of(beside_noise(age), np.sin(age / 9) + RNG.normal(0, 0.1, 6000)).encoding == {}
