"""Written English as the words that a reader would say."""

import re
import unicodedata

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
_UNSPOKEN = re.compile(r"\[[^\[\]]*\]")  # directions, as in "tear [as in tear up that paper]"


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


def spoken_words(text: str) -> list[str]:
    """In lower case, without accents or punctuation, and with numbers spelt out."""
    straight = re.sub("[\u2018\u2019\u02bc`\u00b4]", "'", text)
    letters = unicodedata.normalize("NFKD", straight).casefold()
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    words = []
    for match in _TOKEN.finditer(_UNSPOKEN.sub(" ", plain)):
        words += _number(match) if match["number"] else [_SIGNS.get(match[0], match[0])]
    return words
