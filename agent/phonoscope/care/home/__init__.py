"""Home monitoring: a change from the person's own speech, and the alerts that follow."""

from phonoscope.care.home.alarms import Announcement
from phonoscope.care.home.household import Home
from phonoscope.care.home.moments import Moment

__all__ = ["Announcement", "Home", "Moment"]
