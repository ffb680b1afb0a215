"""The small process that holds a sound device.

When a device vanishes, PortAudio may hang in a call, abort on an assertion, or flood standard
error. In a process of its own it can do none of that to the agent, and ending the process is sure
to release the microphone. It does not import numpy.
"""

import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from phonoscope.audio.devices import (
    BLOCK_S,
    DOZE_BLOCKS,
    Captured,
    Device,
    Fault,
    NoPortAudioError,
    choose_device,
    list_devices,
    portaudio,
)
from phonoscope.audio.swap import lock_memory
from phonoscope.core import PhonoscopeError

# Chosen by hand. The buffer holds three blocks, and a lag well beyond it means lost audio.
_RETRY_S = 1.0
_BUFFER_S = 0.75
_LONGEST_LAG_S = 2.0
_CLOCK_DRIFT = 0.002  # far more than a sound card's crystal is off by
_MOST_REAL_CHANNELS = 8  # sound servers claim 32 or more, whatever is behind them


def command(*arguments: object) -> list[str]:
    """Starts this module: `record NAME RATE CHANNEL HAS_TWIN`, or `play NAME RATE`."""
    return [sys.executable, "-P", "-m", "phonoscope.audio.driver", *map(str, arguments)]


def _open_input(device: Device, rate: int, channel: int) -> Any:
    """Every channel is taken, since the system's own mix may pick a dead one or cancel two."""
    library = portaudio()
    own = device.channels if device.channels <= _MOST_REAL_CHANNELS else 2
    counts = [count for count in (own, channel, device.channels, 1) if count >= max(channel, 1)]
    for channels in dict.fromkeys(counts):
        for samplerate in dict.fromkeys((rate, device.rate, 48_000, 44_100)):
            try:
                return library.RawInputStream(
                    device=device.number,
                    samplerate=samplerate,
                    channels=channels,
                    dtype="float32",
                    blocksize=round(BLOCK_S * samplerate),
                    latency=_BUFFER_S,
                )
            except library.PortAudioError as error:
                cause = error.args[0]
    fix = "stop any program that holds it"
    if channel > device.channels:
        fix = f"set audio.channel to at most {device.channels}"
    raise PhonoscopeError(f"the microphone {device.name!r} cannot be opened ({cause}); {fix}")


def _listen(
    wanted: str | None, rate: int, channel: int, has_twin: int
) -> Iterator[Captured | Fault]:
    try:
        device = choose_device(list_devices("input"), wanted, "input", has_twin=bool(has_twin))
    except PhonoscopeError as error:
        yield Fault("not_found", str(error))
        return
    try:
        stream = _open_input(device, rate, channel)
    except PhonoscopeError as error:
        yield Fault("refused", str(error))
        return
    stream.start()
    duration_s = stream.blocksize / stream.samplerate
    end_s = math.inf
    while True:  # an error ends the process, and the agent starts another
        data, overflowed = stream.read(stream.blocksize)
        after_gap = overflowed or end_s == math.inf
        # Samples are counted, because a block may have waited in a buffer before it was read.
        now_s = time.monotonic()
        end_s = now_s if after_gap else min(now_s, end_s + duration_s * (1 + _CLOCK_DRIFT))
        yield Captured(
            device.model,
            stream.samplerate,
            stream.channels,
            bytes(data),
            end_s - duration_s,
            after_gap,
            has_twin=device.name != device.model,
        )
        if time.monotonic() - end_s > _LONGEST_LAG_S:  # a sound server queues without overflowing
            stream.abort()
            stream.start()
            end_s = math.inf


def _record(
    wanted: str | None, rate: int, channel: int, has_twin: int
) -> Iterator[Captured | Fault]:
    try:
        library = portaudio()
    except PhonoscopeError as error:
        yield Fault(
            "no_portaudio" if isinstance(error, NoPortAudioError) else "refused", str(error)
        )
        return
    while True:
        yield from _listen(wanted, rate, channel, has_twin)
        time.sleep(_RETRY_S)
        library._terminate()  # PortAudio lists devices only when it is initialised
        library._initialize()


def _play(wanted: str | None, rate: int) -> None:
    """Mono float32 from standard input."""
    data = sys.stdin.buffer.read()
    library = portaudio()
    device = choose_device(list_devices("output"), wanted, "output")
    settings = {"device": device.number, "channels": 1, "dtype": "float32"}
    try:
        stream = None
        with suppress(library.PortAudioError):
            stream = library.RawOutputStream(samplerate=rate, latency=0.2, **settings)
        if stream is None:
            import numpy as np
            import soxr

            stream = library.RawOutputStream(samplerate=device.rate, latency=0.2, **settings)
            data = soxr.resample(np.frombuffer(data, np.float32), rate, device.rate).tobytes()
        with stream:
            stream.write(data + bytes(4 * int(stream.latency * stream.samplerate)))
    except library.PortAudioError as error:
        raise PhonoscopeError(f"the speaker {device.name!r} failed ({error.args[0]})") from error


def _follow_agent(dozing: threading.Event) -> None:
    """Each byte says whether it dozes. Its end of the pipe closes even on `kill -9`."""
    while said := os.read(0, 1):
        (dozing.set if said[0] else dozing.clear)()
    os._exit(0)


def _send(messages: Iterator[Captured | Fault]) -> None:
    """In lists. Waking costs the agent more than listening, so it gets several while it dozes."""
    dozing, held = threading.Event(), []
    threading.Thread(target=_follow_agent, args=(dozing,), daemon=True).start()
    try:
        for message in messages:
            held.append(message)
            if isinstance(message, Fault) or not dozing.is_set() or len(held) == DOZE_BLOCKS:
                _flush(held)
    finally:
        _flush(held)  # the last words before a fault still count


def _flush(held: list[Captured | Fault]) -> None:
    sys.stdout.buffer.write(pickle.dumps(held))
    sys.stdout.buffer.flush()
    held.clear()


def main(action: str, name: str, *numbers: str) -> None:
    if action == "play":
        try:
            _play(name or None, *map(int, numbers))
        except PhonoscopeError as error:
            print(error)
            sys.exit(1)
        return
    lock_memory()
    _send(_record(name or None, *map(int, numbers)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception:
        os._exit(1)  # closing a vanished device can hang
