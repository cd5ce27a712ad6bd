"""Encodes texts as token ids for a pretrained backbone."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Items
from augfit.text.hub_models import to_valid_unicode

if TYPE_CHECKING:
    from tokenizers import Tokenizer

PADDING_ID = -1


class TokenEncoder:
    """Returns ids of shape (items, token_count). A Sentence's entities are marked with brackets."""

    def __init__(self, tokenizer_json: str, token_count: int) -> None:
        from tokenizers import Tokenizer

        self._tokenizer: Tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(token_count)
        self._token_count = token_count

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> TokenEncoder:
        return cls(json.dumps(state["tokenizer"]), state["token_count"])

    def to_json(self) -> dict[str, Any]:
        return {"tokenizer": json.loads(self._tokenizer.to_str()), "token_count": self._token_count}

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        # Every encoder returns float32, which holds ids up to 2**24 exactly.
        token_ids = np.full((len(batch), self._token_count), PADDING_ID, np.float32)
        texts = [to_valid_unicode(str(item)) for item in batch]
        for row, encoding in zip(token_ids, self._tokenizer.encode_batch_fast(texts), strict=True):
            ids = encoding.ids[: self._token_count]
            row[: len(ids)] = ids
        return token_ids
