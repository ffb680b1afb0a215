"""`phonoscope devices`"""

import msgspec

from phonoscope.cli.options import Json


def command(as_json: Json = False) -> None:
    """List the microphones and speakers, by the names that the settings take."""
    from phonoscope.audio.devices import NOUNS, list_devices

    for kind, noun in NOUNS.items():
        devices = list_devices(kind)
        if as_json:
            for device in devices:
                print(msgspec.json.encode(device._asdict()).decode())
            continue
        print(f"{noun.capitalize()}s, for audio.{noun}:")
        for device in devices:
            default = ", the default" if device.is_default else ""
            print(f"  {device.name!r}  ({device.channels} channels, {device.rate:g} Hz{default})")
        if not devices:
            print("  none; one that another program holds is not listed")
