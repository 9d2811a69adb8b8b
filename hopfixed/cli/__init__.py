"""Thin commands over the library. All printing and exit codes live here."""
