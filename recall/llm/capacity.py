from recall.capacity import Line, Overloaded, return_connection, waiting, working

__all__ = ["Line", "Overloaded", "return_connection", "waiting", "working"]
