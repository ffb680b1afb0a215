"""`phonoscope monitor`: the subscriber, and the live page over its store."""
