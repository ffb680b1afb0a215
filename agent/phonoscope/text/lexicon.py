"""Written English as the words that a reader would say, and their phones: from CMUdict, or
roughly from the spelling of a word outside it."""

import mmap
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from phonoscope.core import PhonoscopeError
from phonoscope.core.phonology import PHONE_INDEX

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_LARGE = ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth"} | {
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_SIGNS = {"&": "and", "%": "percent", "+": "plus"}
_TOKEN = re.compile(
    r"(?P<number>[0-9]+(?:,[0-9]{3})*)(?:\.(?P<decimals>[0-9]+)|(?P<ordinal>st|nd|rd|th)\b)?"
    r"|[a-z]+(?:'[a-z]+)*|[&%+]"
)
# Directions, as in "tear [as in tear up that paper]".
_UNSPOKEN = re.compile(r"[\[\uff3b][^\[\]\uff3b\uff3d]*[\]\uff3d]")
_BETWEEN_WORDS = re.compile(r"\s+|(?<=[,;:!?/\u2013\u2014\u2026])(?=[^\W\d])")

# Tried in order at each position: a pattern, and its phones.
_RULES = (
    (r"([b-df-hj-np-tv-z])(?=\1)|ck(?=k)|'|^k(?=n)|^w(?=r)|^p(?=s)", ""),
    (r"[ts]ion", "SH AH N"), ("ture", "CH ER"), ("igh", "AY"), ("ou?us$", "AH S"),
    ("sch", "S K"), ("t?ch", "CH"), ("sh", "SH"), ("th", "TH"), ("ph", "F"), ("wh", "W"),
    ("ng", "NG"), ("ck", "K"), ("qu", "K W"), ("^gh", "G"), ("gh", ""),
    ("c(?=[eiy])", "S"), ("d?g(?=[ey])", "JH"), ("(?<=[^aeiou])le$", "AH L"),
    ("ee|ea|ie|ey$", "IY"), ("oo|ew|ue", "UW"), ("a[iy]|e[iy]", "EY"), ("oa|ow$", "OW"),
    ("o[uw]", "AW"), ("o[iy]", "OY"), ("a[uw]", "AO"), ("[eiu]r(?![aeiouyr])", "ER"),
    ("ar", "AA R"), ("or", "AO R"), ("a(?=[^aeiou]e$)", "EY"), ("i(?=[^aeiou]e$)", "AY"),
    ("o(?=[^aeiou]e$|$)", "OW"), ("u(?=[^aeiou]e$|$)", "UW"), ("(?<=..)e$", ""),
    ("[yi]$", "IY"), ("a$", "AH"), ("y(?=[aeiou])", "Y"), ("[iy]", "IH"), ("a", "AE"),
    ("e", "EH"), ("o", "AA"), ("u", "AH"), ("[cq]", "K"), ("h", "HH"), ("j", "JH"),
    ("x", "K S"),
)  # fmt: skip

MOST_CHARACTERS = 8000  # about ten minutes of reading


def _cardinal(number: int) -> list[str]:
    if number < 20:
        return [_SMALL[number]]
    for size, name in _LARGE:
        if number >= size:
            rest = number % size
            return [*_cardinal(number // size), name, *(_cardinal(rest) if rest else [])]
    return [_TENS[number // 10 - 2], *([_SMALL[number % 10]] if number % 10 else [])]


def _digits(digits: str) -> list[str]:
    return [_SMALL[int(digit)] for digit in digits]


def _number(match: re.Match[str]) -> list[str]:
    digits = match["number"].replace(",", "")
    if len(digits) > 12 or digits.startswith("0"):
        words = _digits(digits)
    elif re.fullmatch(r"(1[1-9]|20)[1-9][0-9]", match[0]):  # a year
        words = _cardinal(int(digits[:2])) + _cardinal(int(digits[2:]))
    else:
        words = _cardinal(int(digits))
    if match["ordinal"]:
        words[-1] = _ORDINALS.get(words[-1], re.sub("y$", "ie", words[-1]) + "th")
    return [*words, "point", *_digits(match["decimals"])] if match["decimals"] else words


def _spoken(written: str) -> list[str]:
    straight = re.sub("[\u2018\u2019\u02bc`\u00b4]", "'", written)
    letters = unicodedata.normalize("NFKD", straight).casefold()
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    words = []
    for match in _TOKEN.finditer(plain):
        words += _number(match) if match["number"] else [_SIGNS.get(match[0], match[0])]
    return words


def written_words(text: str) -> list[tuple[str, list[str]]]:
    """Each word as it was written, and what is said for it. A lone dash joins its neighbour."""
    words: list[tuple[str, list[str]]] = []
    for written in filter(None, _BETWEEN_WORDS.split(_UNSPOKEN.sub(" ", text))):
        spoken = _spoken(written)
        if words and not (spoken and words[-1][1]):
            before, said = words.pop()
            words.append((f"{before} {written}", said + spoken))
        else:
            words.append((written, spoken))
    return [word for word in words if word[1]]


def spoken_words(text: str) -> list[str]:
    """In lower case, without accents or punctuation, and with numbers spelt out."""
    return [word for _, spoken in written_words(text) for word in spoken]


@cache
def _rules() -> list[tuple[re.Pattern[str], list[str]]]:
    """Compiled when first wanted, which shortens the start."""
    return [(re.compile(pattern), phones.split()) for pattern, phones in _RULES]


def guess_phones(word: str) -> list[str]:
    """`word` is lower-case letters and apostrophes. The result is never empty."""
    phones, position = [], 0
    while position < len(word):
        for pattern, sounds in _rules():
            if match := pattern.match(word, position):
                phones += sounds
                position = match.end()
                break
        else:
            phones.append(word[position].upper())  # the other consonants name their own phone
            position += 1
    return phones or ["AH"]


@dataclass(frozen=True, slots=True)
class Word:
    spelling: str
    pronunciations: tuple[tuple[int, ...], ...]
    guessed: bool


@cache
def dictionary() -> mmap.mmap:
    """Mapped and not parsed, since as a Python dict it would take 30 MB."""
    path = Path(__file__).with_name("cmudict") / "cmudict-en-us.dict"  # see hatch_build.py
    if not path.is_file():
        raise PhonoscopeError(f"{path} is missing; installing Phonoscope puts it there")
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
    dictionary.cache_clear()  # unmaps it, or all 3 MB would stay resident after a long text
    if not words:
        raise PhonoscopeError(f"the text {text!r} has no English word to read; or use --task free")
    return words
