"""Notes, codes, findings and red flags. Nothing here imports torch."""
