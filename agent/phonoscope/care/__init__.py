"""Guided exams, personal baselines and alerts."""
