"""k-means: starts, Lloyd's algorithm, and what fitted centres do."""
