"""Multi-label learning: each row or bag has a set of labels."""

__all__: list[str] = []
