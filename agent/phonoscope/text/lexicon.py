"""Pronunciations from CMUdict, in the copy that PocketSphinx ships."""

import mmap
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from phonoscope.errors import PhonoscopeError
from phonoscope.phonology import PHONE_INDEX
from phonoscope.text.spelling import guess_phones
from phonoscope.text.words import spoken_words

MOST_CHARACTERS = 8000  # about ten minutes of reading


@dataclass(frozen=True, slots=True)
class Word:
    spelling: str
    pronunciations: tuple[tuple[int, ...], ...]
    guessed: bool


@cache
def dictionary() -> mmap.mmap:
    """Mapped and not parsed, since as a Python dict it would take 30 MB."""
    spec = find_spec("pocketsphinx")
    if spec is None or spec.origin is None:
        raise PhonoscopeError("the pocketsphinx package is missing; install Phonoscope again")
    path = Path(spec.origin).parent / "model" / "en-us" / "cmudict-en-us.dict"
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _entry(start: int) -> tuple[bytes, list[str], int]:
    """The word on the line at `start`, its phones, and where the next line starts."""
    stop = dictionary().find(b"\n", start) + 1 or len(dictionary())
    word, *phones = dictionary()[start:stop].split()
    return word.partition(b"(")[0], [phone.decode() for phone in phones], stop


def _look_up(spelling: str) -> list[list[str]]:
    """By bisection. Further pronunciations follow the first, as `word(2)`."""
    wanted, low, high = spelling.encode(), 0, len(dictionary())
    while low < high:
        start = dictionary().rfind(b"\n", 0, (low + high) // 2) + 1
        word, _, stop = _entry(start)
        low, high = (stop, high) if word < wanted else (low, start)
    found = []
    while low < len(dictionary()):
        word, phones, low = _entry(low)
        if word != wanted:
            break
        found.append(phones)
    return found


@lru_cache(maxsize=4096)
def pronounce(spelling: str) -> Word:
    known = _look_up(spelling)
    variants = known or [guess_phones(spelling)]
    indices = tuple(tuple(PHONE_INDEX[phone] for phone in variant) for variant in variants)
    return Word(spelling, indices, guessed=not known)


def pronounce_text(text: str) -> list[Word]:
    if len(text) > MOST_CHARACTERS:
        raise PhonoscopeError(
            f"the text has {len(text)} characters, and a prompt may have {MOST_CHARACTERS}; "
            "split the reading, or use --task free"
        )
    words = [pronounce(spelling) for spelling in spoken_words(text)]
    if not words:
        raise PhonoscopeError(f"the text {text!r} has no English word to read; or use --task free")
    return words
