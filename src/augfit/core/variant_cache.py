"""Stores the results of an expensive transform, so that each variant of an item is computed once."""

import pickle
from collections.abc import Callable, Hashable, Sequence

MAX_CACHE_BYTES = 2**30  # Past this size a result is computed again from the same seed.


class VariantCache:
    """Results are stored pickled, so their size is known and no caller can modify a stored one."""

    def __init__(self) -> None:
        self._pickled_results: dict[Hashable, bytes] = {}
        self._byte_count = 0

    def get_or_compute_many[Result](
        self, keys: Sequence[Hashable], compute: Callable[[list[int]], Sequence[Result]]
    ) -> list[Result]:
        """Return a result for each key. `compute` gets an index into `keys` for each distinct missing key."""
        missing_indices = {key: index for index, key in enumerate(keys) if key not in self._pickled_results}
        results = compute(list(missing_indices.values())) if missing_indices else []
        computed = dict(zip(missing_indices, map(pickle.dumps, results), strict=True))
        for key, pickled_result in computed.items():
            if self._byte_count + len(pickled_result) <= MAX_CACHE_BYTES:
                self._pickled_results[key] = pickled_result
                self._byte_count += len(pickled_result)
        return [pickle.loads(computed.get(key) or self._pickled_results[key]) for key in keys]
