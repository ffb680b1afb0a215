"""Builds and evaluates model bundles. Needs the `train` extra."""
