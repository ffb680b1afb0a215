"""Languages as people write them."""

import re

ENGLISH = "en"
_OTHER_NAMES = {"eng": ENGLISH, "english": ENGLISH}


def language_code(language: str) -> str:
    """`en` for `EN`, `en-GB`, `en_US`, `eng` and `English (UK)`."""
    first = re.split(r"[^a-z]", language.strip().lower())[0]
    return _OTHER_NAMES.get(first, first)
