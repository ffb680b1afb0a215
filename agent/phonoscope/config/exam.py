"""Settings of guided exams."""

from phonoscope.config.section import Section


class ExamConfig(Section, kw_only=True):
    pass
