"""Extension points, through which core calls code in the packages that depend on it."""

from collections.abc import Callable


class Hook[Implementation]:
    """Holds a loader, so that the implementation is imported on first use. `import augfit` registers each loader."""

    _load_implementation: Callable[[], Implementation]

    def register(self, load_implementation: Callable[[], Implementation]) -> None:
        self._load_implementation = load_implementation

    def get_implementation(self) -> Implementation:
        return self._load_implementation()
