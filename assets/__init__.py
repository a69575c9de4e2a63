"""Data only: codes, starter records and weights, rules, translations and styles."""
