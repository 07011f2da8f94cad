"""The server process: what every request passes, its threads and its jobs."""
