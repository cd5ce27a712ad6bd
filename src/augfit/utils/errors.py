"""Errors whose message is meant for the user. The command prints them without a traceback."""


class AugfitError(ValueError):
    """Input that augfit cannot use."""


class TransformError(AugfitError):
    """A transform raised, or returned a value of another type, shape or dtype than its input."""


class PolicyFileError(AugfitError):
    """A policy file cannot be loaded."""


class UnreadableError(AugfitError):
    """One item of a dataset is corrupt. The caller names it, skips it and continues."""


def format_missing_dependency(feature: str, error: ModuleNotFoundError, extra: str) -> str:
    """Return the error message for a `feature` whose `extra` is not installed."""
    return f'{feature} needs {error.name}. Run: pip install "augfit[{extra}]"'
