"""Text: plain strings, and sentences with entity spans."""

from augfit.text.contextual import ContextualInsert, ContextualSubstitute, MaskedWord, Paraphrase
from augfit.text.language_model import LanguageModel
from augfit.text.presets import preset
from augfit.text.sentence import Sentence
from augfit.text.transforms import Delete, DeleteRare, Reorder, Replace, Slip

__all__ = [
    "ContextualInsert",
    "ContextualSubstitute",
    "Delete",
    "DeleteRare",
    "LanguageModel",
    "MaskedWord",
    "Paraphrase",
    "Reorder",
    "Replace",
    "Sentence",
    "Slip",
    "preset",
]
