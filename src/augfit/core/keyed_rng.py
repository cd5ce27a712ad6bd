"""A counter-based random number generator. Every value is a hash of a key, so draws vectorize and need no state."""

import functools
import operator
import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.utils.errors import AugfitError

KeyArray = NDArray[np.uint64]
type Key = int | tuple[int, int, int]

# The constants of SplitMix64 (Steele, Lea and Flood 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIX_ROUNDS = ((np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)), (np.uint64(27), np.uint64(0x94D049BB133111EB)))
_FINAL_SHIFT = np.uint64(31)

_KEY_MODULUS = 2**64
_KEY_BYTES = 8
_MANTISSA_BITS = 53
_MANTISSA_SHIFT = np.uint64(64 - _MANTISSA_BITS)
NORMAL_TABLE_SIZE = 262_147  # A prime, so that the period is a multiple of no row length.


def _mix_bits(words: KeyArray) -> KeyArray:
    """Apply the SplitMix64 finalizer."""
    for shift, multiplier in _MIX_ROUNDS:
        words = (words ^ (words >> shift)) * multiplier
    return words ^ (words >> _FINAL_SHIFT)


def derive_subkeys(keys: KeyArray, count: int) -> KeyArray:
    """Return `count` independent keys for each key, on a new last axis."""
    return _mix_bits(keys[..., None] + np.arange(1, count + 1, dtype=np.uint64) * _INCREMENT)


def derive_independent_keys(keys: KeyArray) -> KeyArray:
    """Return one key for each key, independent of all of its subkeys."""
    return _mix_bits(~keys)


def to_unit_interval(keys: KeyArray) -> NDArray[np.float64]:
    """Return one value in [0, 1) for each key."""
    return (keys >> _MANTISSA_SHIFT) * 2.0**-_MANTISSA_BITS


def uniform(keys: KeyArray, count: int) -> NDArray[np.float64]:
    """Return `count` values in [0, 1) for each key, independent of `to_unit_interval(keys)`."""
    return to_unit_interval(derive_subkeys(keys, count))


def item_keys(seed: int, epoch: int, indices: ArrayLike) -> KeyArray:
    """Return the keys of the items at `indices`. Each is a function of (seed, epoch, index) only."""
    state = np.zeros(1, np.uint64)
    for word in (_to_word(seed, "seed"), _to_word(epoch, "epoch"), np.asarray(indices).astype(np.uint64)):
        state = _mix_bits(state + word * _INCREMENT + _INCREMENT)
    return state


def generate_random_keys(count: int) -> KeyArray:
    """Return keys from the operating system, which forked workers and distributed ranks cannot share."""
    return np.frombuffer(os.urandom(_KEY_BYTES * count), np.uint64)


def parse_item_key(key: Key | None) -> KeyArray:
    """Return one item's key, from an index or a (seed, epoch, index) triple. None gives a random key."""
    if key is None:
        return generate_random_keys(1)
    parts = tuple(key) if isinstance(key, tuple | list) else (0, 0, key)
    if len(parts) != 3:
        raise AugfitError(f"key must be an integer or (seed, epoch, index), not {key!r}.")
    seed, epoch, index = parts
    return item_keys(seed, epoch, _to_word(index, "key"))


def sample_normal_values(uniform_value: float, count: int) -> NDArray[np.float32]:
    """Return `count` standard normal values from a random offset in a table, which is faster than generating them."""
    offset = int(uniform_value * NORMAL_TABLE_SIZE)
    period = get_normal_table()[offset : offset + NORMAL_TABLE_SIZE]
    return period[:count] if count <= NORMAL_TABLE_SIZE else np.resize(period, count)


@functools.cache
def get_normal_table() -> NDArray[np.float32]:
    """Return two periods of the table of standard normal values (Box-Muller transform)."""
    radii, angles = uniform(item_keys(1, 0, [0, 1]), NORMAL_TABLE_SIZE)
    period = np.sqrt(-2 * np.log1p(-radii)) * np.cos(2 * np.pi * angles)
    return np.tile(period, 2).astype(np.float32)


def _to_word(value: int, parameter_name: str) -> KeyArray:
    try:
        return np.array([operator.index(value) % _KEY_MODULUS], np.uint64)
    except TypeError:
        raise AugfitError(f"{parameter_name} must be an integer, not {value!r}.") from None
