"""The catalog of a modality that has no built-in transforms."""

from collections.abc import Sequence

from augfit.core.transform import Transform
from augfit.core.types import Items, JsonObject, LabelArray
from augfit.utils.errors import AugfitError


class EmptyCatalog:
    def create_transform(self, parameters: JsonObject) -> Transform:
        raise AugfitError("This modality has no built-in transforms.")

    def load_state(self, state: JsonObject) -> object:
        raise AugfitError("The transforms of this modality have no state.")

    def get_default_transforms(self, X: Items, y: LabelArray | None) -> list[Transform]:
        raise AugfitError("There are no default transforms for this type of data. Pass your own as transforms=[...].")

    def fit_state(
        self, transforms: Sequence[Transform], X: Items, labels: LabelArray | None = None
    ) -> Sequence[Transform]:
        return transforms

    def get_basic_transforms(self) -> list[Transform]:
        return []

    def get_discriminator_jitter(self) -> list[Transform]:
        return []
