"""Registers the built-in modalities, in the order in which inference tries them."""

from collections.abc import Callable

from augfit.core import policy, transform
from augfit.core.modality_registry import OBJECT_MODALITY, ModalityModule, register_modality
from augfit.core.types import Item
from augfit.data.sample_structure import AUDIO_READER_HOOK


def _import_table() -> ModalityModule:
    from augfit.table import modality

    return modality


def _import_text() -> ModalityModule:
    from augfit.text import modality

    return modality


def _import_signal() -> ModalityModule:
    from augfit.signal import modality

    return modality


def _import_image() -> ModalityModule:
    from augfit.image import modality

    return modality


def _import_objects() -> ModalityModule:
    from augfit.objects import modality

    return modality


def _import_foreign_adapter() -> transform.ForeignAdapter:
    from augfit.integrations import hooks

    return hooks


def _import_sample_adapter() -> policy.SampleAdapter:
    from augfit.integrations import hooks

    return hooks


def _import_audio_reader() -> Callable[[Item], Item]:
    from augfit.integrations.audio_columns import read_audio

    return read_audio


def register_builtins() -> None:
    transform.SINGLE_STEP_POLICY_HOOK.register(lambda: policy.create_single_step_policy)
    transform.FOREIGN_ADAPTER_HOOK.register(_import_foreign_adapter)
    policy.SAMPLE_ADAPTER_HOOK.register(_import_sample_adapter)
    AUDIO_READER_HOOK.register(_import_audio_reader)
    register_modality("table", _import_table, required_attribute="columns")
    register_modality("text", _import_text)
    register_modality("signal", _import_signal, implying_keyword="sample_rate")
    register_modality("image", _import_image)
    register_modality(OBJECT_MODALITY, _import_objects)
