"""Locks for process-wide state."""

import os
import threading


class ForkSafeLock:
    """A reentrant lock that a forked child acquires without waiting for its parent's threads."""

    def __init__(self) -> None:
        self._reset_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset_lock)

    def _reset_lock(self) -> None:
        self._lock = threading.RLock()
        self._thread_state = threading.local()

    def _get_depth(self) -> int:
        return int(getattr(self._thread_state, "depth", 0))

    def is_held_by_current_thread(self) -> bool:
        return self._get_depth() > 0

    def __enter__(self) -> None:
        self._lock.acquire()
        self._thread_state.depth = self._get_depth() + 1

    def __exit__(self, *exception_info: object) -> None:
        if self.is_held_by_current_thread():  # False in a child that was forked inside the block.
            self._thread_state.depth -= 1
            self._lock.release()


SEEDED_BLOCK_LOCK = ForkSafeLock()
"""Held by the thread that has seeded the global random number generators for a training."""
