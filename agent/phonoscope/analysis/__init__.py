"""From frames to a verdict. Nothing here reads or writes a file, a device or a socket."""
