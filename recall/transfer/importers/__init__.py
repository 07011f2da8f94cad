"""Bringing in memories from files. Readers turn each format into `records`; `run.Import` stores them."""
