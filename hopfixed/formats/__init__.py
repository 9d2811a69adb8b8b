"""Files in and out: patterns, and the network file."""
