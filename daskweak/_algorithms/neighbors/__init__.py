"""Nearest neighbours: exact by brute force, or approximate through k-means cells.

The rows are grouped by their nearest of some centres, and a query searches only the few cells whose
centres are nearest to it. How many is measured on the data, to reach a stated recall.
"""
