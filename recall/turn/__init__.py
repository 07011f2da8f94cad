"""One inbound message, and what recall does for it. Start at `flow`."""
