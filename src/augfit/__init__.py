"""Learned data augmentation: propose changed examples, validate them, and measure on held-out data that they help."""

import lazy_loader

from augfit._registration import register_builtins
from augfit.utils.errors import format_missing_dependency

# __init__.pyi lists the public names. Each is imported on first use, so that `import augfit` needs no extra.
_import_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_builtins()


def __getattr__(name: str) -> object:
    try:
        return _import_attribute(name)
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("augfit"):
            raise
        extra = "table" if name == "table" else "learn"
        raise ModuleNotFoundError(format_missing_dependency(f"augfit.{name}", error, extra), name=error.name) from error
