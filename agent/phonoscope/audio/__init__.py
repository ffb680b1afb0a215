"""Where samples come from: files, the microphone, and resampling."""
