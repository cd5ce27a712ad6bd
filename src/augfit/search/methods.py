"""Creates a search method from its name and keywords."""

import dataclasses

from augfit.core.types import Keywords
from augfit.search.auto.search import AutoSearch
from augfit.search.base import PolicySearch
from augfit.search.tanda.search import MeanFieldSearch, RecurrentSearch
from augfit.utils.errors import AugfitError

_BUILTIN_METHODS: dict[str, type[PolicySearch]] = {
    search_type.method_name: search_type for search_type in (AutoSearch, MeanFieldSearch, RecurrentSearch)
}


def create_search(method: str | PolicySearch, keywords: Keywords) -> tuple[PolicySearch, Keywords]:
    """Return the search, configured with the keywords that are its fields, and the other keywords."""
    if isinstance(method, PolicySearch):
        return method, keywords
    if method not in _BUILTIN_METHODS:
        raise AugfitError(f"method must be one of {', '.join(_BUILTIN_METHODS)}, not {method!r}.")
    field_names = {
        name: {field.name for field in dataclasses.fields(search_type)}
        for name, search_type in _BUILTIN_METHODS.items()
    }
    other_keywords = {name: value for name, value in keywords.items() if name not in field_names[method]}
    for keyword in other_keywords:
        if owners := [name for name in field_names if keyword in field_names[name]]:
            raise AugfitError(f"{keyword}= is a setting of the method {' or '.join(owners)}, not of {method}.")
    fields = {name: value for name, value in keywords.items() if name not in other_keywords}
    return _BUILTIN_METHODS[method](**fields), other_keywords
