"""Rooms, noises and microphones, applied alike to every group."""
