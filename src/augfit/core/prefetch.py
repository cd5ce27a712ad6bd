"""Sampling and planning cost nearly as much for one item as for hundreds, so unkeyed calls share that work."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any

_MAX_PREFETCH_COUNT = 256
_MAX_QUEUE_COUNT = 256
_GROWTH_FACTOR = 4  # A queue starts short, so that a key that occurs once (a rare image shape) wastes little work.


class PrefetchBuffer(threading.local):
    def __init__(self) -> None:
        self._process_id = os.getpid()
        self._queues: dict[Hashable, tuple[Any, int, int]] = {}

    def next[Prepared](self, queue_key: Hashable, prepare: Callable[[int], Prepared]) -> tuple[Prepared, int]:
        """Return the result of `prepare(count)` for `queue_key`, and an index into it that is not yet used."""
        # A forked worker must not repeat its parent's draws.
        if self._process_id != os.getpid() or len(self._queues) > _MAX_QUEUE_COUNT:
            self._process_id = os.getpid()
            self._queues = {}
        prepared: Any
        prepared, used_count, count = self._queues.get(queue_key, (None, 0, 0))
        if used_count == count:
            used_count = 0
            count = min(_GROWTH_FACTOR * (count + 1), _MAX_PREFETCH_COUNT)
            prepared = prepare(count)
        self._queues[queue_key] = prepared, used_count + 1, count
        return prepared, used_count
