def pending() -> int:
    """How many observations wait to be embedded."""
    return 0


def embed_some() -> int:
    """Embed one batch of them, and say how many."""
    return 0
