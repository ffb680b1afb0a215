"""Sounds alarms and spoken checks while the audio loop goes on."""

import math
import threading
import time

from phonoscope.audio.speaker import Speaker
from phonoscope.care.home import Announcement

_ALARM_HZ = (880, 660, 880, 660, 880, 660)
_ECHO_S = 0.4


class Announcer:
    def __init__(self, speaker: Speaker) -> None:
        self.speaker = speaker
        self.quiet_from_s = -math.inf
        """On `time.monotonic`. What was captured before it may hold the device's own voice."""
        self._cancel = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return self.quiet_from_s == math.inf

    def say(self, announcement: Announcement) -> None:
        self.quiet_from_s = math.inf
        self._cancel.clear()
        self._thread = threading.Thread(target=self._play, args=(announcement,), daemon=True)
        self._thread.start()

    def _play(self, announcement: Announcement) -> None:
        try:
            if announcement.alarm:
                self.speaker.tones(_ALARM_HZ)
            self.speaker.speak(announcement.text, cancel=self._cancel)
        finally:
            self.quiet_from_s = time.monotonic() + _ECHO_S

    def hush(self) -> None:
        self._cancel.set()
        if self._thread:
            self._thread.join(3)
