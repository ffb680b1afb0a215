"""Languages as people write them."""

import re

ENGLISH = "en"
_OTHER_NAMES = {"eng": ENGLISH, "english": ENGLISH}
_NO_OTHER_LANGUAGE = {
    *(ENGLISH, *_OTHER_NAMES, "american", "british", "native", "yes", "true"),
    *("n", "na", "nan", "no", "not", "none", "null", "unknown", "unspecified", "missing"),
}


def language_code(language: str) -> str:
    """`en` for `EN`, `en-GB`, `en_US`, `eng` and `English (UK)`."""
    first = re.split(r"[^a-z]", language.strip().lower())[0]
    return _OTHER_NAMES.get(first, first)


def is_other_than_english(first_language: str | None) -> bool:
    """Not for a bilingual who names English too, nor for a cell that says it is not known."""
    words = re.findall(r"[^\W\d_]+", (first_language or "").lower())
    return bool(words) and _NO_OTHER_LANGUAGE.isdisjoint(words)
