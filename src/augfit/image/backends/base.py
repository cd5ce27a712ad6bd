"""The interface between the executor and a library that resamples pixels."""

from typing import Protocol

from augfit.core.types import Items
from augfit.image.backends.plan import Plan


class Backend(Protocol):
    def execute_plan(self, plan: Plan, images: Items, outputs: Items) -> None:
        """Store the result of the plan's item i for `images[i]` in `outputs[i]`.

        Args:
            plan: The passes of each item.
            images: A stack or a list of images or clips in the user's format, without annotations.
            outputs: An uninitialized stack of the output's shape and dtype, or a list of the same length.
        """
