"""Built-in transforms that consist of a kind and a magnitude, and are named for both: "swirl+0.1", "zoom0.8..1.2"."""

import math
import numbers
from collections.abc import Sequence
from typing import ClassVar, Self, overload

import numpy as np
from numpy.typing import NDArray

from augfit.core import keyed_rng
from augfit.core.transform import Transform
from augfit.core.types import JsonObject
from augfit.utils.errors import AugfitError

type Magnitude = float | Sequence[float]
"""A fixed value, or a (low, high) range from which each step draws one."""


class MagnitudeTransform(Transform):
    kinds: ClassVar[dict[str, type[MagnitudeTransform]]]
    """The subclasses by `kind`. Each modality's base class has its own registry."""
    kind: ClassVar[str]
    magnitude_range: ClassVar[tuple[float, float] | None] = None
    """The valid magnitudes, or None for a kind that has no magnitude."""
    neutral_magnitude: ClassVar[float] = 0.0
    """The magnitude at which the transform is the identity."""
    is_multiplicative: ClassVar[bool] = False
    """Whether the magnitude is a factor. A range is then log-uniform, and scaling is a power."""
    magnitude_unit: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            cls.kinds[cls.kind] = cls

    def __init__(self, magnitude: Magnitude | None = None) -> None:
        self.name = self.kind
        self.magnitude_bounds = self._parse_magnitude(magnitude)
        low, high = self.magnitude_bounds
        self.has_random_magnitude = low != high
        self.magnitude = float(self.interpolate_magnitude(0.5)) if self.has_random_magnitude else low
        if self.magnitude_range is not None:
            self.name += self._format_bounds("g", "..")

    def _parse_magnitude(self, magnitude: Magnitude | None) -> tuple[float, float]:
        if self.magnitude_range is None:
            if magnitude is not None:
                raise AugfitError(f"{self.kind} takes no magnitude, but got {magnitude!r}.")
            return 0.0, 0.0
        minimum, maximum = self.magnitude_range
        value = magnitude.tolist() if hasattr(magnitude, "tolist") else magnitude  # type: ignore[union-attr]
        match value if isinstance(value, tuple | list) else (value, value):
            case (numbers.Real() as low, numbers.Real() as high):
                bounds = float(low), float(high)
                if all(map(math.isfinite, bounds)) and minimum <= bounds[0] <= bounds[1] <= maximum:
                    return bounds
        raise AugfitError(
            f"{self.kind} needs a magnitude from {minimum:g} to {maximum:g}, or a (low, high) range of such values, "
            f"not {magnitude!r}."
        )

    def _format_bounds(self, number_format: str, separator: str) -> str:
        is_signed = self.magnitude_range is not None and self.magnitude_range[0] < 0
        sign = "+" if is_signed else ""
        return separator.join(format(bound, sign + number_format) for bound in dict.fromkeys(self.magnitude_bounds))

    @overload
    def interpolate_magnitude(self, fraction: float) -> float: ...
    @overload
    def interpolate_magnitude(self, fraction: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def interpolate_magnitude(self, fraction: float | NDArray[np.float64]) -> float | NDArray[np.float64]:
        """Map `fraction` in [0, 1) to the range of magnitudes."""
        low, high = self.magnitude_bounds
        if self.is_multiplicative and low > 0:
            factor: float | NDArray[np.float64] = (high / low) ** fraction
            return low * factor
        return low + (high - low) * fraction

    def sample_magnitudes(self, step_keys: keyed_rng.KeyArray) -> NDArray[np.float64]:
        """Return a magnitude for each step, independent of the step's other random values."""
        return self.interpolate_magnitude(keyed_rng.to_unit_interval(keyed_rng.derive_independent_keys(step_keys)))

    def with_magnitude(self, magnitude: Magnitude) -> Self:
        return type(self)(magnitude)

    def scale_magnitude(self, factor: float) -> Transform:
        if self.magnitude_range is None or factor == 1:
            return self
        bounds = np.array(self.magnitude_bounds)
        if self.is_multiplicative and bounds[0] > 0:
            with np.errstate(over="ignore"):
                scaled = bounds**factor
        else:
            neutral = 1.0 if self.is_multiplicative else self.neutral_magnitude
            scaled = neutral + factor * (bounds - neutral)
        return self.with_magnitude(scaled.clip(*self.magnitude_range).tolist())

    def describe_magnitude(self) -> str:
        if self.magnitude_range is None:
            return ""
        description = self._format_bounds(".3g", " to ")
        if self.is_multiplicative and not self.magnitude_unit:
            return f"factor {description}"
        return f"{description} {self.magnitude_unit}".strip()

    @property
    def family(self) -> str:
        return self.kind

    def parameters(self) -> JsonObject:
        magnitude = list(self.magnitude_bounds) if self.has_random_magnitude else self.magnitude
        return {"kind": self.kind} if self.magnitude_range is None else {"kind": self.kind, "magnitude": magnitude}

    @classmethod
    def from_config(cls, parameters: JsonObject) -> Transform:
        kind = parameters["kind"]
        if kind not in cls.kinds:
            raise AugfitError(f"{kind!r} is not a kind of {cls.modality} transform.")
        arguments = {name: value for name, value in parameters.items() if name not in ("kind", "magnitude")}
        return cls.kinds[kind](parameters.get("magnitude"), **arguments)
