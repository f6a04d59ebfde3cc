"""From a user's own columns and ids to numbers, and from results back to them."""

__all__: list[str] = []
