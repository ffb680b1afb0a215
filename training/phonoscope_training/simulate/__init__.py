"""Simulated dysarthria, made from healthy speech."""
