"""A database engine: Django's for SQLite, with a queue for its write lock."""
