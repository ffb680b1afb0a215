"""Sound devices, chosen by name. Only this module imports PortAudio, and only when asked."""

import re
from typing import Any, Literal, NamedTuple

from phonoscope.errors import PhonoscopeError

Kind = Literal["input", "output"]
NOUNS: dict[Kind, str] = {"input": "microphone", "output": "speaker"}
CANNOT_START = (
    "PortAudio cannot start; check the sound server, and ALSA's settings in /etc/asound.conf and "
    "~/.asoundrc"
)


class NoPortAudioError(PhonoscopeError):
    """The one fault that waiting cannot mend."""


class Device(NamedTuple):
    number: int
    name: str
    """Without ALSA's card number, which changes on reboot."""
    kind: Kind
    channels: int
    rate: float
    is_default: bool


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


def _lasting_name(name: str) -> str:
    return re.sub(r"\s*\((plug)?hw:\d+,\d+\)", "", name).strip()


def list_devices(kind: Kind) -> list[Device]:
    library = portaudio()
    default = library.default.device[kind]
    return [
        Device(
            number=number,
            name=_lasting_name(info["name"]),
            kind=kind,
            channels=info[f"max_{kind}_channels"],
            rate=info["default_samplerate"],
            is_default=number == default,
        )
        for number, info in enumerate(library.query_devices())
        if info[f"max_{kind}_channels"]
    ]


def choose_device(devices: list[Device], wanted: str | None, kind: Kind) -> Device:
    """Never another than the one named, since a baseline holds for one microphone only."""
    noun = NOUNS[kind]
    if not devices:
        raise PhonoscopeError(
            f"no {noun} was found; plug one in, and check that no other program holds it and "
            "that this user is in the `audio` group"
        )
    if wanted is None:
        return max(devices, key=lambda device: device.is_default)
    part = _lasting_name(wanted).casefold()
    matches = [device for device in devices if device.name.casefold() == part] or [
        device for device in devices if part in device.name.casefold()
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
