"""Similarity graphs over the rows, and the harmonic and spectral problems on them.

`sparse` is the row-blocked operator, with `cg` and `lobpcg` as its solvers. The kinds of `Graph`
that estimators see (`explicit`, `landmarks`, `kernel`) reduce their problems to those, or to small
dense ones, and `building` chooses among them.
"""
