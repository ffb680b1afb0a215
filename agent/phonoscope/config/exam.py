"""Settings of guided exams."""

from phonoscope.config.section import Section


class ExamConfig(Section, frozen=True, kw_only=True):
    protocol: str = "stroke"
    """A shipped protocol's name, or a YAML file."""
    spoken_prompts: bool = True
    """Without them, only the beep sounds."""
