"""Scope, the caller, and every write of a memory."""
