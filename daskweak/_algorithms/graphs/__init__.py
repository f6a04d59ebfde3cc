"""Similarity graphs over the rows, and the spectral and the labelling problems on them.

`sparse` is the row-blocked operator, with `cg` and `lobpcg` as its solvers. The kinds of `Graph`
that estimators see (`explicit`, `landmarks`, `kernel`) reduce their problems to those (`spectra`,
`nodes`), or to small dense ones, and `building` chooses among them.
"""
