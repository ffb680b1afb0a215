"""A rough pronunciation from spelling, for names and other words outside the dictionary."""

import re

# Tried in order at each position: a pattern, and its phones.
_RULES = [
    (re.compile(pattern), phones.split())
    for pattern, phones in (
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
    )
]  # fmt: skip


def guess_phones(word: str) -> list[str]:
    """`word` is lower-case letters and apostrophes. The result is never empty."""
    phones, position = [], 0
    while position < len(word):
        for pattern, sounds in _RULES:
            if match := pattern.match(word, position):
                phones += sounds
                position = match.end()
                break
        else:
            phones.append(word[position].upper())  # the other consonants name their own phone
            position += 1
    return phones or ["AH"]
