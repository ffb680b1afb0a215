"""The voiceprint's training, and the measurement of home monitoring."""
