"""Trees over rows: the minimum spanning tree, hierarchies, and the ways to cut them."""
