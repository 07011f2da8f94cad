"""A conversation that branches wherever a message was edited or a reply regenerated."""


def split(parents: dict[str, str], last: str) -> tuple[list[str], list[str]]:
    """The ids from the root to `last`, or else to the last one listed that nothing follows; and all the others."""
    if last not in parents:
        followed = set(parents.values())
        last = next((id for id in reversed(parents) if id not in followed), "")
    path: dict[str, None] = {}
    while last in parents and last not in path:
        path[last], last = None, parents[last]
    return list(reversed(path)), [id for id in parents if id not in path]
