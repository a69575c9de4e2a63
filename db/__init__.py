"""The database of saved predictions, and reading and writing record files."""
