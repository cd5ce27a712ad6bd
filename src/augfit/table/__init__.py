"""Tables: balance their classes with validated synthetic rows, or learn which columns are safe to perturb."""

from augfit.table.oversampling.oversampler import Oversampler, SeparabilityWarning
from augfit.table.transforms import perturbations
from augfit.validators.gaussian import GaussianValidator

__all__ = ["GaussianValidator", "Oversampler", "SeparabilityWarning", "perturbations"]
