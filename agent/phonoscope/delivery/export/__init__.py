"""Stored messages in formats that other programs read. Each is written as it is read."""
