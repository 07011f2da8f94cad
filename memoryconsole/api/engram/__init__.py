"""Engram's HTTP API, under /engram/KEY/."""
