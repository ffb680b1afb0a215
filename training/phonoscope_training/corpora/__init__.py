"""Manifests, decoded audio and phone alignments."""
