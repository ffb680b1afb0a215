"""Letters three lines high, or more, for a prompt that is read from a bed."""

# Five rows to a letter, from the top.
_GLYPHS = {
    "A": ".##. #..# #### #..# #..#",
    "B": "###. #..# ###. #..# ###.",
    "C": ".### #... #... #... .###",
    "D": "###. #..# #..# #..# ###.",
    "E": "#### #... ###. #... ####",
    "F": "#### #... ###. #... #...",
    "G": ".### #... #.## #..# .###",
    "H": "#..# #..# #### #..# #..#",
    "I": "### .#. .#. .#. ###",
    "J": "...# ...# ...# #..# .##.",
    "K": "#..# #.#. ##.. #.#. #..#",
    "L": "#.. #.. #.. #.. ###",
    "M": "#...# ##.## #.#.# #...# #...#",
    "N": "#..# ##.# #.## #..# #..#",
    "O": ".##. #..# #..# #..# .##.",
    "P": "###. #..# ###. #... #...",
    "Q": ".##. #..# #..# #.#. .#.#",
    "R": "###. #..# ###. #.#. #..#",
    "S": ".### #... .##. ...# ###.",
    "T": "### .#. .#. .#. .#.",
    "U": "#..# #..# #..# #..# .##.",
    "V": "#...# #...# #...# .#.#. ..#..",
    "W": "#...# #...# #.#.# ##.## #...#",
    "X": "#...# .#.#. ..#.. .#.#. #...#",
    "Y": "#...# .#.#. ..#.. ..#.. ..#..",
    "Z": "#### ...# .##. #... ####",
    "'": "# # . . .",
    ",": ".. .. .. .# #.",
    ".": ". . . . #",
    "!": "# # # . #",
    "?": "##. ..# .#. ... .#.",
    "-": ".. .. ## .. ..",
    " ": ".. .. .. .. ..",
}
_HALVES = {("#", "#"): "█", ("#", "."): "▀", (".", "#"): "▄", (".", "."): " "}
_SCALES = (4, 3, 2, 1)


def _pixels(text: str) -> list[str]:
    return [
        ".".join(row) for row in zip(*(_GLYPHS[letter].split() for letter in text), strict=True)
    ]


def _wrapped(words: list[str], width: int) -> list[str]:
    lines = [words[0]]
    for word in words[1:]:
        if len(_pixels(f"{lines[-1]} {word}")[0]) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _drawn(line: str, scale: int) -> list[str]:
    """A character holds two pixels, one above the other, which makes them about square."""
    rows = _pixels(line)
    rows = [row for row in [*rows, "." * len(rows[0])] for _ in range(scale)]
    return [
        "".join(_HALVES[pair] * scale for pair in zip(upper, lower, strict=True))
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    ]


def large_text(text: str, *, width: int, height: int) -> list[str] | None:
    """As large as fits. None if the text is too long, or has a sign that cannot be drawn."""
    words = text.upper().replace("\u2019", "'").split()
    if not words or not set("".join(words)) <= _GLYPHS.keys():
        return None
    for scale in _SCALES:
        rows = [row for line in _wrapped(words, width // scale) for row in _drawn(line, scale)]
        if len(rows) <= height and max(map(len, rows)) <= width:
            return rows
    return None
