"""Plots and the report, which the live page shares."""
