"""Audio files in the encodings that phones and recorders write."""

import av
import numpy as np


def voice(seconds=3.0, rate=16_000):
    """A buzz below 3 kHz with a syllable's rhythm: the same sound at every rate."""
    times = np.arange(round(seconds * rate)) / rate
    harmonics = sum(np.sin(2 * np.pi * 131 * k * times + k * k) / k for k in range(1, 20))
    return (0.15 * harmonics * np.sin(np.pi * 3.3 * times) ** 2).astype(np.float32)


def encode(path, samples, rate, *, codec, container=None, bit_rate=96_000, **options):
    """Writes mono `samples` through FFmpeg."""
    with av.open(str(path), "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        stream.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path
