"""Cues, recall in batches and threads, its results, and classification."""
