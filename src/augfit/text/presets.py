"""Named sets of text transforms."""

from collections.abc import Iterable

from augfit.core.transform import Transform
from augfit.text.contextual import ContextualInsert, ContextualSubstitute, Paraphrase
from augfit.text.language_model import LanguageModel, Tagger
from augfit.text.sentence import Text
from augfit.text.transforms import PARTS_OF_SPEECH, REGIONS, Delete, Reorder, Replace, Slip
from augfit.utils.errors import AugfitError

_PRESET_NAMES = "sentences", "relations", "contextual"


def preset(
    name: str = "sentences", corpus: Iterable[Text] | None = None, tagger: Tagger | None = None
) -> list[Transform]:
    """Return a set of built-in text transforms.

    Args:
        name: "sentences" for word edits of any text; "relations" for TANDA's nine replacements around entities;
            "contextual" for substitution, insertion and paraphrases by pretrained models (needs the `hub` extra).
        corpus: Strings or Sentences on which to fit the n-gram language model. Without it, `af.learn` fits one on
            its training items.
        tagger: A function from a text to (word, tag) pairs, for the corpus. The default is for English.

    Returns:
        A new list of transforms.

    Example:
        >>> policy = af.Policy.uniform(af.text.preset("sentences", texts), length=2)
    """
    if name not in _PRESET_NAMES:
        raise AugfitError(f"Unknown text preset {name!r}. Choose from {', '.join(_PRESET_NAMES)}.")
    if tagger is not None and corpus is None:
        raise AugfitError("tagger= needs corpus=, the texts to tag.")
    if name == "contextual":
        if corpus is not None:
            raise AugfitError('The "contextual" preset takes no corpus. Use policy.fitted_to(texts, labels).')
        return [ContextualSubstitute(), ContextualInsert(), Paraphrase()]
    model = None if corpus is None else LanguageModel.fit(corpus, tagger)
    if name == "relations":
        regions = [region for region in REGIONS if region != "anywhere"]
        return [Replace(part, region, model) for part in PARTS_OF_SPEECH for region in regions]
    return [*(Replace(part, model=model) for part in PARTS_OF_SPEECH), Delete(), Reorder(), Slip()]
