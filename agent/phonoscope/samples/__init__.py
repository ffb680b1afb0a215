"""Two synthetic samples of one text: as a synthesiser reads it, and slurred by simulation."""

from pathlib import Path

TEXT = (
    "The morning bus stopped beside the bakery, and six children jumped down into the snow. "
    "Their teacher counted them twice, picked up a lost glove, and led them quickly across the "
    "street to school."
)
CLEAR = Path(__file__).with_name("synthetic-clear.flac")
SLURRED = Path(__file__).with_name("synthetic-slurred.flac")
