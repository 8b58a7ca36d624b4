"""Column masks: tuples of booleans with at least one column kept."""

from random import Random

Mask = tuple[bool, ...]


def random_mask(size: int, rng: Random) -> Mask:
    """A mask that keeps most columns and drops at least one."""
    dropped = set(rng.sample(range(size), max(1, round(size * rng.uniform(0, 0.5) ** 1.5))))
    return tuple(position not in dropped for position in range(size))


def flip_bits(mask: Mask, rate: float, rng: Random) -> Mask:
    """Flip each bit with probability `rate`, and at least one."""
    flipped = {position for position in range(len(mask)) if rng.random() < rate} or {rng.randrange(len(mask))}
    return _repaired(tuple(bit != (position in flipped) for position, bit in enumerate(mask)), rng)


def uniform_crossover(first: Mask, second: Mask, rng: Random) -> Mask:
    bits = tuple(rng.choice(pair) for pair in zip(first, second, strict=True))
    return bits if any(bits) else first


def to_text(mask: Mask) -> str:
    return "".join("01"[bit] for bit in mask)


def from_text(text: str) -> Mask:
    return tuple(digit == "1" for digit in text)


def _repaired(mask: Mask, rng: Random) -> Mask:
    kept = mask.index(True) if any(mask) else rng.randrange(len(mask))
    return (*mask[:kept], True, *mask[kept + 1 :])
