"""Mel-frequency cepstra, for a whole clip or for a stream cut into blocks of any size."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import msgspec
import numpy as np

from phonoscope.core.arrays import Doubles, Floats

_BATCH_FRAMES = 128  # larger arrays leave the cache, and go back to the system when freed


class MfccSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A front end. Lengths are in samples. A bundle stores one for each model.

    `htk` filters are those of python_speech_features, and `slaney` filters those of librosa.
    """

    rate: int = 16000
    window: int = 320
    hop: int = 160
    fft: int = 512
    taper: Literal["hamming", "hann"] = "hamming"
    preemphasis: float = 0.97
    mel_scale: Literal["htk", "slaney"] = "htk"
    filters: int = 26
    low_hz: float = 60.0
    high_hz: float = 7600.0
    coefficients: int = 13
    centring: Literal["none", "hop", "sample"] = "hop"
    """Frame i starts at sample i * hop, is centred on the i-th hop, or on that hop's start."""
    log_floor: float = 1e-14
    log_unit: Literal["natural", "decibel"] = "natural"
    dynamic_range: float | None = None
    """A floor this far below the clip's loudest band, in `log_unit`. Streams cannot have one."""

    @property
    def padding(self) -> int:
        """The zeros that centring adds at each end."""
        overhang = {"none": 0, "hop": self.window - self.hop, "sample": self.window}
        return overhang[self.centring] // 2

    def centres(self, frames: int) -> Doubles:
        """The middle of each frame, in seconds from the first sample."""
        offset = self.window / 2 - self.padding
        return (np.arange(frames, dtype=np.float64) * self.hop + offset) / self.rate


@dataclass(frozen=True, slots=True)
class Frames:
    cepstra: Floats
    """(frames, coefficients)"""
    bands: Floats
    """(frames, filters): the power in each mel band, after pre-emphasis."""


def band_edges(settings: MfccSettings) -> Doubles:
    """(filters + 2,) in Hz: filter i rises from edge i, peaks at i + 1 and ends at i + 2."""
    limits = np.array([settings.low_hz, settings.high_hz])
    count = settings.filters + 2
    if settings.mel_scale == "htk":
        low, high = np.log1p(limits / 700)
        return np.asarray(700 * np.expm1(np.linspace(low, high, count)))
    step = np.log(6.4) / 27  # Slaney's scale is linear up to 1 kHz, which is mel 15
    above = 15 + np.log(np.maximum(limits, 1000) / 1000) / step
    low, high = np.where(limits < 1000, limits * 0.015, above)
    mels = np.linspace(low, high, count)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp(step * (mels - 15)))


def cosine_basis(settings: MfccSettings) -> Floats:
    """(filters, coefficients): the orthonormal DCT-II that turns log bands into cepstra."""
    angles = np.outer(np.arange(settings.filters) + 0.5, np.arange(settings.coefficients))
    basis = np.cos(np.pi * angles / settings.filters) * np.sqrt(2 / settings.filters)
    basis[:, 0] /= np.sqrt(2)
    return np.asarray(basis, dtype=np.float32)


def _filterbank(settings: MfccSettings) -> Floats:
    """(bins, filters)"""
    edges = band_edges(settings)
    axis = np.arange(settings.fft // 2 + 1, dtype=np.float64)[:, None]
    if settings.mel_scale == "htk":
        gain = np.full(settings.filters, 1 / settings.fft)
        edges = np.floor((settings.fft + 1) * edges / settings.rate)
    else:
        gain = 2 / (edges[2:] - edges[:-2])
        axis = axis * settings.rate / settings.fft
    widths = np.maximum(np.diff(edges), 1e-9)
    rising, falling = (axis - edges[:-2]) / widths[:-1], (edges[2:] - axis) / widths[1:]
    return np.asarray(np.maximum(0, np.minimum(rising, falling)) * gain, dtype=np.float32)


@cache
def _tables(settings: MfccSettings) -> tuple[Floats, Floats, Floats]:
    size = settings.window
    taper = np.hamming(size) if settings.taper == "hamming" else np.hanning(size + 1)[:-1]
    # The FFT is asked for its 1/n scaling, the only one that NumPy does in single precision.
    filterbank = _filterbank(settings) * np.float32(settings.fft**2)
    return taper.astype(np.float32), filterbank, cosine_basis(settings)


def _emphasise(samples: Floats, previous: float, settings: MfccSettings) -> Floats:
    factor = np.float32(settings.preemphasis)
    emphasised = np.array(samples, dtype=np.float32)
    emphasised[..., 1:] -= factor * samples[..., :-1]
    emphasised[..., :1] -= factor * np.float32(previous)
    return emphasised


def _power(framed: Floats, taper: Floats, size: int) -> Floats:
    """(..., frames, bins)"""
    *clips, count, window = framed.shape
    power = np.empty((*clips, count, size // 2 + 1), np.float32)
    padded = np.zeros((*clips, min(count, _BATCH_FRAMES), size), np.float32)
    for first in range(0, count, _BATCH_FRAMES):
        batch = np.s_[..., first : first + _BATCH_FRAMES, :]
        filled = padded[..., : count - first, :]
        np.multiply(framed[batch], taper, out=filled[..., :window])
        spectrum = np.fft.rfft(filled, norm="forward")
        np.add(np.square(spectrum.real), np.square(spectrum.imag), out=power[batch])
    return power


def _transform(signal: Floats, settings: MfccSettings) -> Frames:
    """Every whole frame of `signal`, which is (..., samples), contiguous and pre-emphasised."""
    taper, filterbank, basis = _tables(settings)
    count = max(0, (signal.shape[-1] - settings.window) // settings.hop + 1)
    shape = (*signal.shape[:-1], count)
    strides = (*signal.strides[:-1], settings.hop * signal.itemsize, signal.itemsize)
    framed = np.ndarray((*shape, settings.window), np.float32, signal, 0, strides)
    power = _power(framed, taper, settings.fft)
    bands = np.maximum(power @ filterbank, np.float32(settings.log_floor))
    logs = np.log(bands)
    if settings.log_unit == "decibel":
        logs *= np.float32(10 / np.log(10))
    if settings.dynamic_range is not None and count:
        loudest = logs.max(axis=(-2, -1), keepdims=True)
        np.maximum(logs, loudest - np.float32(settings.dynamic_range), out=logs)
    return Frames(logs @ basis, bands)


def mfcc(samples: Floats, settings: MfccSettings) -> Frames:
    """The frames of whole clips. `samples` is (..., samples) at `settings.rate`."""
    margin = np.zeros((*samples.shape[:-1], settings.padding), np.float32)
    signal = np.concatenate([margin, _emphasise(samples, 0.0, settings), margin], axis=-1)
    return _transform(signal, settings)


class MfccStream:
    """Gives the frames that `mfcc` would, as soon as each one's last sample has arrived."""

    def __init__(self, settings: MfccSettings) -> None:
        if settings.dynamic_range is not None:
            raise ValueError("dynamic_range needs the whole clip, which a stream does not have")
        self._settings = settings
        self._previous = 0.0
        self._pending = np.zeros(settings.padding, np.float32)

    def push(self, samples: Floats) -> Frames:
        """`samples` is (samples,) and may be empty."""
        emphasised = _emphasise(samples, self._previous, self._settings)
        if len(samples):
            self._previous = float(samples[-1])
        return self._advance(emphasised)

    def finish(self) -> Frames:
        """The last frames, which reach into the padding."""
        return self._advance(np.zeros(self._settings.padding, np.float32))

    def _advance(self, emphasised: Floats) -> Frames:
        signal = np.concatenate([self._pending, emphasised])
        frames = _transform(signal, self._settings)
        self._pending = signal[len(frames.cepstra) * self._settings.hop :]
        return frames
