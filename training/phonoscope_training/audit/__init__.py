"""Looks for what, other than speech, tells a corpus's patients from its controls."""
