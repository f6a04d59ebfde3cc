"""Taxa as spheres, around prototype rows, and as boxes."""
