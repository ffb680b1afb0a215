"""Sound devices, chosen by name, and what the process that holds one tells the agent.

Only this module imports PortAudio, and only when asked.
"""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from phonoscope.core import PhonoscopeError

BLOCK_S = 0.25  # chosen by hand: few wake-ups, and a level meter that still moves
DOZE_BLOCKS = 5  # shorter than the pause that ends an utterance, so it delays no result

FaultCode = Literal["no_portaudio", "not_found", "refused", "stalled", "silent"]

Kind = Literal["input", "output"]
NOUNS: dict[Kind, str] = {"input": "microphone", "output": "speaker"}
CANNOT_START = (
    "PortAudio cannot start; check the sound server, and ALSA's settings in /etc/asound.conf and "
    "~/.asoundrc"
)
CARDS = Path("/proc/asound/cards")
_ADDRESS = re.compile(r"\s*\((?:plug)?hw:(\d+), ?(\d+)\)", re.IGNORECASE)


class Fault(NamedTuple):
    code: FaultCode
    text: str
    """One line: the cause, and how to mend it."""


class Captured(NamedTuple):
    name: str
    rate: float
    channels: int
    data: bytes
    """Interleaved float32."""
    start_s: float
    """When its first sample was captured, on `time.monotonic`, which processes share."""
    after_gap: bool
    has_twin: bool = False
    """Whether another device of its model was there when it was opened."""


class NoPortAudioError(PhonoscopeError):
    """The one fault that waiting cannot mend."""


class Device(NamedTuple):
    number: int
    name: str
    """Without ALSA's card number, which changes on reboot, unless two devices differ by no more."""
    kind: Kind
    channels: int
    rate: float
    is_default: bool
    address: str = ""
    """Such as `hw:2,0`, if it is on one of ALSA's cards."""

    @property
    def model(self) -> str:
        """What results and baselines name, so that plugging in a twin changes neither."""
        return _model(self.name)


def portaudio() -> Any:
    """The `sounddevice` module."""
    try:
        import sounddevice
    except OSError as error:
        raise NoPortAudioError(
            "the PortAudio library is missing, and microphones and speakers need it; on Debian or "
            "Raspberry Pi OS, run `sudo apt install libportaudio2`"
        ) from error
    except Exception as error:  # its PortAudioError, which a failed import does not export
        raise PhonoscopeError(CANNOT_START) from error
    return sounddevice


def _model(name: str) -> str:
    return _ADDRESS.sub("", name).strip()


def _address(name: str) -> str:
    found = _ADDRESS.search(name)
    return f"hw:{found[1]},{found[2]}" if found else ""


def list_devices(kind: Kind) -> list[Device]:
    library = portaudio()
    default = library.default.device[kind]
    found = {
        number: info
        for number, info in enumerate(library.query_devices())
        if info[f"max_{kind}_channels"]
    }
    models = Counter(_model(info["name"]) for info in found.values())
    return [
        Device(
            number=number,
            name=info["name"] if models[_model(info["name"])] > 1 else _model(info["name"]),
            kind=kind,
            channels=info[f"max_{kind}_channels"],
            rate=info["default_samplerate"],
            is_default=number == default,
            address=_address(info["name"]),
        )
        for number, info in found.items()
    ]


def _is_renumbered(device: Device, address: str) -> bool:
    """Whether `device` can be the one that was at `address`, with only its card's number changed.

    PortAudio omits a device that another program holds, so the kernel is asked if it is there.
    """
    card, _, pcm = address.removeprefix("hw:").partition(",")
    if device.address and not device.address.endswith(f",{pcm}"):
        return False
    with suppress(OSError):
        cards = CARDS.read_text(errors="replace")
        if there := re.search(rf"^ *{card} \[.*?\]: .*? - (.+)$", cards, re.MULTILINE):
            return not device.model.startswith(f"{there[1]}:")
    return True


def choose_device(
    devices: list[Device], wanted: str | None, kind: Kind, *, has_twin: bool = False
) -> Device:
    """Never another than the one named, since a baseline holds for one microphone only.

    The only one of its model may have another card number, unless it is known to have a twin.
    """
    noun = NOUNS[kind]
    if not devices:
        raise PhonoscopeError(
            f"no {noun} was found; plug one in, and check that no other program holds it and "
            "that this user is in the `audio` group"
        )
    if wanted is None:
        return max(devices, key=lambda device: device.is_default)
    part = _model(wanted).casefold()
    matches = [device for device in devices if device.model.casefold() == part] or [
        device for device in devices if part in device.model.casefold()
    ]
    if address := _address(wanted):
        matches = [device for device in matches if device.address == address] or [
            device
            for device in matches
            if part and not has_twin and _is_renumbered(device, address)
        ]
    if len({device.name for device in matches}) == 1:
        return matches[0]
    names = ", ".join(dict.fromkeys(repr(device.name) for device in matches or devices))
    problem = (
        f"more than one {noun} matches {wanted!r}; set"
        if matches
        else f"no {noun} is named {wanted!r}; plug it in, stop any program that holds it, or set"
    )
    raise PhonoscopeError(f"{problem} audio.{noun} to one of {names}")
