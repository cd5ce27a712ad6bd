"""The n-gram language model of TANDA (Ratner et al. 2017, appendix D.2), with each word's most frequent tag."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, Self

from augfit.text.sentence import Text, check_text, get_text
from augfit.text.tokenized_text import TokenizedText, TokenizerConfig
from augfit.utils.errors import AugfitError, format_missing_dependency

type Tagger = Callable[[str], Iterable[tuple[str, str]]]
"""From a text to (word, tag) pairs, with Penn Treebank or Universal Dependencies tags."""

CONTEXT_LENGTH = 3
_MIN_COUNT = 2  # A word needs this many occurrences, and a context this many distinct followers.
_SMOOTHING_COUNT = 0.002
_RESEED_PRIME = 7919  # Multiplying by it exposes the low digits of a random value, which a draw did not use.
_PART_OF_SPEECH_BY_TAG = {
    **dict.fromkeys(("NN", "NNS", "NOUN"), "noun"),
    **dict.fromkeys(("VB", "VBD", "VBG", "VBN", "VBP", "VBZ", "VERB"), "verb"),
    **dict.fromkeys(("JJ", "JJR", "JJS", "ADJ"), "adjective"),
}


class LanguageModel:
    """Counts of the nouns, verbs and adjectives that follow each sequence of up to three words.

    Args:
        tags: The tag of each lower-case word.
        counts: For each key (a tag and a context, joined by spaces), how often each word followed.

    Example:
        >>> model = af.text.LanguageModel.fit(["the dog barks", "the cat sleeps"] * 2)
        >>> transform = af.text.Replace("noun", model=model)
    """

    def __init__(self, tags: dict[str, str], counts: dict[str, dict[str, int]]) -> None:
        for key, word_counts in counts.items():
            if not word_counts or not all(word and _is_count(count) for word, count in word_counts.items()):
                raise AugfitError(f"The language model's counts for {key!r} must map words to positive integers.")
        self.tags = tags
        self.counts = counts
        self.parts_of_speech = {word: _PART_OF_SPEECH_BY_TAG[tag] for word, tag in tags.items()}
        self._cumulative_counts = {
            key: (list(word_counts), list(accumulate(word_counts.values()))) for key, word_counts in counts.items()
        }
        self._words_by_tag: dict[str, list[str]] = defaultdict(list)
        for word, tag in tags.items():
            self._words_by_tag[tag].append(word)

    @classmethod
    def fit(cls, corpus: Iterable[Text], tagger: Tagger | None = None, protect: Iterable[str] = ()) -> Self:
        """Count the words of a corpus, except entities, links, negations and protected words.

        Args:
            corpus: Strings or Sentences.
            tagger: A function from a text to (word, tag) pairs. The default is TextBlob's tagger, for English.
            protect: Words and phrases to leave out.

        Returns:
            The fitted model.
        """
        if isinstance(corpus, str):
            raise AugfitError("corpus is one string, not a list of texts.")
        tagger = tagger or _create_default_tagger()
        config = TokenizerConfig(tuple(protect))
        texts = []
        tag_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for item_index, item in enumerate(corpus):
            check_text(item, f"Item {item_index} of the corpus")
            text = TokenizedText(item, config)
            texts.append(text)
            editable_words = {text.tokens[index] for index in text.word_indices}
            for word, tag in tagger(get_text(item)):
                if word in editable_words:
                    tag_counts[word.lower()][tag] += 1
        tags = {}
        for word, word_tags in tag_counts.items():
            [(tag, _)] = word_tags.most_common(1)
            if word_tags.total() >= _MIN_COUNT and tag in _PART_OF_SPEECH_BY_TAG:
                tags[word] = tag
        return cls(tags, _count_followers(texts, tags))

    def sample_replacement(self, word: str, context: tuple[str, ...], random_value: float) -> str:
        """Return a different word with the same tag, backing off to shorter contexts, or `word` if none is drawn."""
        vocabulary = self._words_by_tag[self.tags[word]]
        for key in _get_backoff_keys(self.tags[word], context):
            if key not in self._cumulative_counts:
                continue
            words, cumulative_counts = self._cumulative_counts[key]
            total = cumulative_counts[-1]
            # Laplace smoothing: the interval beyond `total` is divided equally among all words of the tag.
            offset = random_value * (total + _SMOOTHING_COUNT * len(vocabulary))
            if offset < total:
                replacement = words[bisect_right(cumulative_counts, offset)]
            else:
                replacement = vocabulary[min(len(vocabulary) - 1, int((offset - total) / _SMOOTHING_COUNT))]
            if replacement != word:
                return replacement
            random_value = random_value * _RESEED_PRIME % 1
        return word

    def to_json(self) -> dict[str, Any]:
        return {"tags": self.tags, "counts": self.counts}


def _is_count(value: object) -> bool:
    return isinstance(value, int) and 0 < value < 2**53  # Larger integers are not exact as floats.


def _count_followers(texts: list[TokenizedText], tags: dict[str, str]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        for index in text.word_indices:
            word = text.tokens[index].lower()
            if word in tags:
                for key in _get_backoff_keys(tags[word], text.get_context(index, CONTEXT_LENGTH)):
                    counts[key][word] += 1
    return {key: dict(word_counts) for key, word_counts in counts.items() if len(word_counts) >= _MIN_COUNT}


def _get_backoff_keys(tag: str, context: tuple[str, ...]) -> list[str]:
    """Return the keys of `context` and of its suffixes, from the longest to the empty one."""
    return [" ".join((tag, *context[start:])) for start in range(len(context) + 1)]


def _create_default_tagger() -> Tagger:
    try:
        from textblob.en.taggers import PatternTagger
    except ModuleNotFoundError as error:
        raise AugfitError(format_missing_dependency("Tagging", error, "text")) from error
    tagger: Tagger = PatternTagger().tag
    return tagger
