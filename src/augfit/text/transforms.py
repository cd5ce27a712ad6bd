"""Word edits that need no pretrained model. Each leaves a text unchanged if it has no word that the edit applies to."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import ClassVar, NamedTuple, Self, get_args

from augfit.core.magnitude_transform import Magnitude, MagnitudeTransform
from augfit.core.types import JsonObject
from augfit.text.language_model import CONTEXT_LENGTH, LanguageModel
from augfit.text.sentence import Text
from augfit.text.tokenized_text import (
    COMBINING_MARKS,
    SPACES,
    TOKENIZER_VERSION,
    WORD_PATTERNS,
    Region,
    TokenizedText,
    TokenizerConfig,
)
from augfit.utils.errors import AugfitError

RANDOM_VALUES_PER_STEP = 3
PARTS_OF_SPEECH = "noun", "verb", "adjective"
REGIONS: tuple[Region, ...] = get_args(Region.__value__)

_KEYBOARD_ROWS = "qwertyuiop", "asdfghjkl", "zxcvbnm"
_ADJACENT_KEYS = {
    key: row[max(0, column - 1) : column] + row[column + 1 : column + 2]
    for row in _KEYBOARD_ROWS
    for column, key in enumerate(row)
}
_GRAPHEME = re.compile(f".[{COMBINING_MARKS}]*")
_MIN_MISTYPED_LENGTH = 4  # A shorter word is rarely recognizable after a typo.
# A word is common if this many texts have it, and this fraction of them.
_MIN_COMMON_COUNT = 3
_MIN_COMMON_FRACTION = 0.005


class TextStep(NamedTuple):
    """The arguments of one application of a transform."""

    text: TokenizedText
    magnitude: float
    random_values: Sequence[float]
    """RANDOM_VALUES_PER_STEP uniform values in [0, 1)."""


class TextTransform(MagnitudeTransform):
    """The base class of the built-in text transforms. A subclass that sets `kind` is registered under it."""

    modality = "text"
    kinds: ClassVar[dict[str, type[MagnitudeTransform]]] = {}
    tokenizer_version = TOKENIZER_VERSION

    def parameters(self) -> JsonObject:
        if self.tokenizer_version == TOKENIZER_VERSION:
            return super().parameters()
        return super().parameters() | {"tokenizer_version": self.tokenizer_version}

    @classmethod
    def from_config(cls, parameters: JsonObject) -> TextTransform:
        arguments = dict(parameters)
        kind = arguments.pop("kind")
        version = arguments.pop("tokenizer_version", TOKENIZER_VERSION)
        transform_class = cls.kinds.get(kind)
        if transform_class is None or not issubclass(transform_class, TextTransform):
            raise AugfitError(f"{kind!r} is not a kind of text transform.")
        if version not in WORD_PATTERNS:
            raise AugfitError(f"tokenizer_version must be one of {list(WORD_PATTERNS)}, not {version!r}.")
        transform = transform_class.from_arguments(arguments)
        transform.tokenizer_version = version
        return transform

    @classmethod
    def from_arguments(cls, arguments: JsonObject) -> Self:
        """Return the transform for the constructor arguments in a policy file."""
        return cls(**arguments)

    def edit_text(self, step: TextStep) -> None:
        """Edit `step.text` in place."""
        raise NotImplementedError

    def edit_texts(self, steps: Sequence[TextStep]) -> None:
        for step in steps:
            self.edit_text(step)


def select_element[Element](elements: Sequence[Element], random_value: float) -> Element:
    return elements[int(random_value * len(elements))]


class Replace(TextTransform):
    """Replace a noun, verb or adjective with a word of the same tag from an n-gram language model.

    Args:
        part: "noun", "verb" or "adjective".
        place: "anywhere", or "left" of, "between" or "right" of a Sentence's entities.
        model: The language model. `af.learn` fits one if it is None.

    Example:
        >>> policy = af.learn(texts, labels, transforms=[af.text.Replace("noun")])
    """

    kind = "replace"
    state: LanguageModel | None

    def __init__(self, part: str, place: Region = "anywhere", model: LanguageModel | None = None) -> None:
        if part not in PARTS_OF_SPEECH or place not in REGIONS:
            raise AugfitError(
                f"Replace needs a part in {PARTS_OF_SPEECH} and a place in {REGIONS}, not {part!r} and {place!r}."
            )
        super().__init__()
        self.part = part
        self.place = place
        self.state = model
        self.name = f"replace-{part}" if place == "anywhere" else f"replace-{part}-{place}"

    @property
    def family(self) -> str:
        return self.name

    @property
    def group(self) -> str:
        return f"replace-{self.part}"

    def parameters(self) -> JsonObject:
        return super().parameters() | {"part": self.part, "place": self.place}

    def edit_text(self, step: TextStep) -> None:
        if not isinstance(self.state, LanguageModel):
            raise AugfitError(f"{self.name} has no language model. Use af.text.preset(corpus=texts), or af.learn.")
        text = step.text
        parts_of_speech = self.state.parts_of_speech
        indices = [
            index
            for index in text.get_word_indices(self.place)
            if parts_of_speech.get(text.tokens[index].lower()) == self.part
        ]
        if indices:
            index = select_element(indices, step.random_values[0])
            context = text.get_context(index, CONTEXT_LENGTH)
            word = self.state.sample_replacement(text.tokens[index].lower(), context, step.random_values[1])
            text.replace_word(index, word)


class Delete(TextTransform):
    """Delete a lower-case word that follows another word.

    Example:
        >>> af.text.Delete()("We agree.")
        'We.'
    """

    kind = "delete"

    def edit_text(self, step: TextStep) -> None:
        text = step.text
        for index in _rotate_word_indices(step):
            if text.can_delete_word(index) and text.tokens[index][0].islower():
                text.delete_words({index})
                return


class CommonWords:
    """The lower-case words that occur in many texts of a corpus."""

    def __init__(self, common_words: Iterable[str]) -> None:
        self.words = frozenset(map(str.lower, common_words))

    @classmethod
    def fit(cls, corpus: Sequence[Text], config: TokenizerConfig) -> Self:
        text_counts: Counter[str] = Counter()
        for item in corpus:
            text_counts.update({word.lower() for word in TokenizedText(item, config).tokens[1::2]})
        min_count = max(_MIN_COMMON_COUNT, _MIN_COMMON_FRACTION * len(corpus))
        return cls(word for word, count in text_counts.items() if count >= min_count)

    def to_json(self) -> JsonObject:
        return {"common_words": sorted(self.words)}


class DeleteRare(TextTransform):
    """Delete words that few training texts have, so that a model relies on the wording and not on the topic.

    `af.learn` and `Policy.fitted_to` count the words.

    Args:
        magnitude: Probability for each rare word, from 0 to 1.

    Example:
        >>> policy = af.Policy.uniform([af.text.DeleteRare(0.5)], length=1).fitted_to(texts)
    """

    kind = "delete-rare"
    magnitude_range = (0, 1)
    magnitude_unit = "of the rare words"
    state: CommonWords | None

    def with_magnitude(self, magnitude: Magnitude) -> Self:
        return super().with_magnitude(magnitude).with_state(self.state)

    def edit_text(self, step: TextStep) -> None:
        if not isinstance(self.state, CommonWords):
            raise AugfitError(f"{self.name} has no word counts. Use policy.fitted_to(texts), or af.learn.")
        text = step.text
        rng = random.Random(step.random_values[0])
        rare_indices = [index for index in text.word_indices if text.tokens[index].lower() not in self.state.words]
        text.delete_words(
            {index for index in rare_indices if rng.random() < step.magnitude and text.can_delete_word(index)}
        )


class Reorder(TextTransform):
    """Swap two adjacent lower-case words.

    Example:
        >>> af.text.Reorder()("very good")
        'good very'
    """

    kind = "reorder"

    def edit_text(self, step: TextStep) -> None:
        tokens = step.text.tokens
        for index in _rotate_word_indices(step):
            next_index = index + 2
            has_neighbor = tokens[index + 1] in SPACES and next_index < len(tokens)
            if has_neighbor and tokens[index].islower() and tokens[next_index].islower():
                tokens[index], tokens[next_index] = tokens[next_index], tokens[index]
                return


class Slip(TextTransform):
    """Mistype an inner letter of a word of four or more: drop, double or transpose it, or hit an adjacent key.

    Example:
        >>> mistyped = af.text.Slip()("a typical sentence")
    """

    kind = "slip"

    def edit_text(self, step: TextStep) -> None:
        text = step.text
        indices = [index for index in text.word_indices if len(text.tokens[index]) >= _MIN_MISTYPED_LENGTH]
        if not indices:
            return
        index = select_element(indices, step.random_values[0])
        letters = _GRAPHEME.findall(text.tokens[index])
        if len(letters) < _MIN_MISTYPED_LENGTH:
            return
        offset = select_element(range(1, len(letters) - 1), step.random_values[1])
        letter, next_letter = letters[offset : offset + 2]
        if not letter[0].isalpha():
            return
        adjacent_keys = _ADJACENT_KEYS.get(letter.lower(), "")
        if letter.isupper():
            adjacent_keys = adjacent_keys.upper()
        typos = [next_letter, letter + letter + next_letter, next_letter + letter]
        typos += [key + next_letter for key in adjacent_keys]
        letters[offset : offset + 2] = [select_element(typos, step.random_values[2])]
        word = "".join(letters)
        if text.is_allowed(word):
            text.tokens[index] = word


def _rotate_word_indices(step: TextStep) -> Iterable[int]:
    """Return every word's index, starting from a random one."""
    indices = step.text.word_indices
    start = int(step.random_values[0] * len(indices))
    return chain(indices[start:], indices[:start])
