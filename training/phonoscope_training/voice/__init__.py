"""The figures of docs/voice-measures.md and docs/exams.md."""
