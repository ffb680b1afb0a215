"""Microphones and speakers without a sound card, through real PortAudio.

    def test_something(room):             # from support.microphones import room
        with Microphone(AudioConfig()) as microphone:
            room.play(CLEAR)

The fixture sets the environment, so it serves subprocesses too. It runs in real time.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

RATE = 16_000


def wait_until(condition, timeout=30.0):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Room:
    """A private PulseAudio server. The microphone hears what is played, and the speaker too.

    With nothing playing, it delivers zeros, which is a fault: call `hiss` for a quiet room.
    """

    def __init__(self, folder):
        self.folder = folder
        self._server = None
        self._players = []
        self._listings = 0
        self._pulse = f'type pulse server "unix:{folder}/socket"'
        self.env = {
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_COOKIE": str(folder / "cookie"),
        }
        self.list_devices("default")

    def list_devices(self, *names, extra=""):
        """Sets the names under which PortAudio finds the room. `extra` is more ALSA settings."""
        self._listings += 1
        draft = self.folder / f"alsa-{self._listings}.conf"
        draft.write_text("".join(f'pcm."{name}" {{ {self._pulse} }}\n' for name in names) + extra)
        os.utime(draft, (self._listings, self._listings))  # ALSA compares whole seconds
        draft.replace(self.folder / "alsa.conf")

    def plug_in(self):
        (self.folder / "socket").unlink(missing_ok=True)
        private = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(self.folder))
        self._server = self._start(
            "pulseaudio",
            "-n",
            "--daemonize=no",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
            "--realtime=no",
            "--high-priority=no",
            f"--load=module-null-sink sink_name=room rate={RATE} channels=2 norewinds=1",
            f"--load=module-native-protocol-unix auth-anonymous=1 socket={self.folder}/socket",
            env=private,
        )
        wait_until(lambda: self._pactl("info").returncode == 0)

    def unplug(self):
        for process in [*self._players, self._server]:
            if process:
                process.kill()
                process.wait()
        self._players, self._server = [], None

    def freeze(self):
        """The device stops delivering, with no error."""
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)

    def listeners(self):
        """How many streams have the microphone open."""
        return len(self._pactl("list", "short", "source-outputs").stdout.splitlines())

    def play(self, sound, rate=RATE, *, wait=False):
        """`sound` is a file, or samples: (samples,) or (samples, 2). Gives the player's process."""
        if isinstance(sound, Path):
            sound, rate = soundfile.read(sound)
        path = self.folder / f"sound-{len(self._players)}.wav"
        soundfile.write(path, sound, rate, subtype="PCM_16")
        player = self._start("paplay", "--latency-msec=500", str(path))
        self._players.append(player)
        if wait:
            assert player.wait(len(sound) / rate + 60) == 0
        return player

    def hiss(self, seconds=180, level=3e-4):
        """The faint noise of a live microphone."""
        return self.play(level * np.random.default_rng(0).standard_normal(seconds * RATE))

    def _start(self, *command, env=None):
        return subprocess.Popen(
            command,
            env=os.environ | self.env | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def _pactl(self, *arguments):
        command = ["pactl", *arguments]
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, timeout=30)


@pytest.fixture
def room(monkeypatch):
    if not (shutil.which("pulseaudio") and shutil.which("paplay")):
        pytest.skip("pulseaudio is not installed")
    with tempfile.TemporaryDirectory(prefix="room") as folder:  # a socket's path must be short
        room = Room(Path(folder))
        for name, value in room.env.items():
            monkeypatch.setenv(name, value)
        try:
            room.plug_in()
            yield room
        finally:
            room.unplug()


@pytest.fixture
def no_devices(tmp_path, monkeypatch):
    """PortAudio finds none of ALSA's devices."""
    (tmp_path / "no-devices.conf").write_text("pcm.none.type empty\n")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "no-devices.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/no-socket")
