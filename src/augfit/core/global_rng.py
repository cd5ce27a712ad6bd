"""Seeds the global generators of `random`, NumPy and torch for users' code, and restores them afterwards."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from augfit.utils.locks import SEEDED_BLOCK_LOCK, ForkSafeLock

_NUMPY_SEED_MODULUS = 2**32
_TORCH_SEED_MODULUS = 2**64
# Separate from SEEDED_BLOCK_LOCK, so that a seeded training can wait for loader threads that run transforms.
_function_lock = ForkSafeLock()


@contextmanager
def fork_global_rng() -> Iterator[Callable[[int], None]]:
    """Yield a function that seeds the global generators for one call of a transform. Their states are restored."""
    with _function_lock, _restore_global_rng():
        yield _seed_generators


@contextmanager
def seed_global_rng(seed: int) -> Iterator[None]:
    """Seed the global generators for a long block, such as a training. Blocks in other threads wait for it."""
    with SEEDED_BLOCK_LOCK, _restore_global_rng():
        _seed_generators(int(seed))
        yield


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % _NUMPY_SEED_MODULUS)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed % _TORCH_SEED_MODULUS)


@contextmanager
def _restore_global_rng() -> Iterator[None]:
    torch = sys.modules.get("torch")
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch_state = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)
