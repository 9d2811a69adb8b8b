"""From a network to a device: exports, firmware, the targets that run them, and their verification."""
