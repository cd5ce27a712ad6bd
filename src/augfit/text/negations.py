"""Finds negations, which no edit may remove, alter or introduce, because they invert a text's meaning."""

import re
import unicodedata

# The language of a text is unknown, so the lists are merged. A false match only keeps one word from being edited.
_NEGATIONS_BY_LANGUAGE = {
    "English": """
        no not never none nobody noone nothing nowhere neither nor non nope without cannot hardly barely scarcely
        rarely seldom unless lack lacks lacked lacking deny denies denied aint arent cant couldnt didnt doesnt dont
        hadnt hasnt havent isnt mustnt neednt shant shouldnt wasnt werent wont wouldnt nt
    """,
    "French": "ne pas jamais rien personne aucun aucune ni sans guère nul nulle",
    "German": "nicht nichts nie niemals niemand nirgends nirgendwo kein keine keinem keinen keiner keines keineswegs "
    "nein ohne weder kaum",
    "Spanish": "nunca jamás nada nadie ningún ninguno ninguna tampoco sin",
    "Portuguese": "não nao nem nenhum nenhuma ninguém sem",
    "Italian": "mai niente nulla nessun nessuno nessuna né senza neanche nemmeno neppure",
    "Romanian": "nu nici niciodată nimic nimeni niciun nicio fără",
    "Dutch": "niet niets geen nooit nergens nee zonder noch",
    "Scandinavian": "inte ikke ikkje icke ej ingen inget inga intet ingenting aldrig aldri utan uden uten nej nei ekki",
    "Finnish and Estonian": "ei eivät emme ette eikä älä ilman mitte pole",
    "Slavic": "nigdy nic nikt bez żaden żadna żadne není nejsou nikdy nikdo nije nisu nikad nikada ništa",
    "Hungarian": "nincs nincsenek soha semmi senki nélkül",
    "Turkish": "değil değildi değilim yok yoktu hiç hiçbir asla hayır",  # noqa: RUF001
    "Indonesian and Tagalog": "tidak tak bukan belum jangan tanpa nggak hindi wala walang huwag",
    "Vietnamese": "không chẳng chả chưa đừng chớ khong",
}
NEGATIONS = frozenset(word for words in _NEGATIONS_BY_LANGUAGE.values() for word in words.split())

# "isn't" with its tokenized forms "is n't" and "isn ' t", and the French "n'est".
_CONTRACTION = re.compile(r"\b\w+n ?['\u2019] ?t\b|\b(?:\w+ )?n['\u2019]\w+", re.IGNORECASE)
_CONTRACTION_HINT = re.compile(r"[nN] ?['\u2019]")
_COMPOUND_SEPARATOR = re.compile(r"['\u2019-]")
_WORD = re.compile(r"\w+")


def is_negation(word: str) -> bool:
    """Return whether `word` is a negation, or a compound with one such as "not-so-good"."""
    if word.isascii() and word.isalpha():
        return word.lower() in NEGATIONS
    components = _COMPOUND_SEPARATOR.split(unicodedata.normalize("NFC", word).lower())
    return not NEGATIONS.isdisjoint(components) or bool(find_contraction_spans(word))


def find_contraction_spans(text: str) -> list[tuple[int, int]]:
    """Return the character spans of negations that are written with an apostrophe."""
    if not _CONTRACTION_HINT.search(text):
        return []
    return [match.span() for match in _CONTRACTION.finditer(text)]


def count_negations(text: str) -> int:
    words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    return sum(word in NEGATIONS for word in words) + len(find_contraction_spans(text))
