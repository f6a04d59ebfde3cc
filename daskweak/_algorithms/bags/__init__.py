"""Reductions over the instances of each bag, and the methods on them."""
