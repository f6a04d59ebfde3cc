import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.cluster import KMeans
from daskweak.tables import TableEncoder, describe_clusters


def _customers(rng: np.random.Generator, n: int, k: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    """Five columns show k segments, each in its own way; five more show nothing."""
    y = rng.integers(k, size=n)
    centers = 5 * np.linalg.qr(rng.normal(size=(5, 5)))[0] * (k > 1)
    z = (centers[y] + rng.normal(size=(n, 5))).T
    table = {
        "balance": np.where(rng.random(n) < 0.003, 1e7, 1000 * z[0]),
        "amount": np.where(rng.random(n) < 0.08, np.nan, np.exp(3 + z[1] / 2).round(2)),
        "joined": pd.Timestamp("2030-01-01") + pd.to_timedelta((60 * z[2]).round(), "D"),
        "orders": np.floor(np.exp(2 + z[3] / 3)),
        "plan": pd.Categorical(np.where(rng.random(n) < 0.85, y, rng.integers(5, size=n))),
        "region": pd.Categorical(rng.integers(4, size=n)),
        "town": pd.Categorical(rng.zipf(1.5, n) % 300),
        "newsletter": rng.random(n) < 0.4,
        "calls": rng.poisson(1.5, n),
        "age": rng.normal(45, 12, n).round(),
    }
    return pd.DataFrame(table), y


def segments() -> Iterator[Row]:
    for n in 500, 5000, 50_000:
        hits, scores = 0, []
        for seed in range(20):
            k = 1 + seed % 5
            table, y = _customers(np.random.default_rng(seed), n, k)
            model = KMeans("auto", random_state=0).fit(TableEncoder().fit_transform(table))
            hits += model.n_clusters_ == k
            scores.append(adjusted_rand_score(y, model.labels_))
        name = f"20 mixed tables of {n:,} rows, 1 to 5 segments"
        yield name, '`TableEncoder`, `KMeans("auto")`: right k', f"{hits} of 20"
        yield name, '`TableEncoder`, `KMeans("auto")`: ARI', spread(scores)
    stored = data.arrays("mushroom")
    with warnings.catch_warnings(action="ignore"):
        X = TableEncoder().fit_transform(stored["X"])
    fits = (KMeans(2, random_state=seed).fit(X) for seed in range(5))
    scores = [adjusted_rand_score(stored["y"], fit.labels_) for fit in fits]
    yield "mushroom", "`TableEncoder`, `KMeans(2)`: ARI, 5 seeds", spread(scores)


def shifts() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    sizes = (5000, 30, 300), (30, 30, 100), (30, 5000, 100), (5000, 1000, 100), (10**6, 10**6, 2)
    for n_fit, n_new, n_trials in sizes:
        alarms = caught = 0
        for trial in range(n_trials):
            if trial % 10 == 0:
                with warnings.catch_warnings(action="ignore"):
                    encoder = TableEncoder().fit(_customers(rng, n_fit)[0])
            new = _customers(rng, n_new)[0]
            new["joined"] += pd.DateOffset(months=1)
            alarms += bool(encoder.compare(new))
            caught += "amount" in encoder.compare(new.assign(amount=100 * new["amount"])).shifted
        name = f"mixed tables, {n_fit:,} rows and then {n_new:,}"
        yield name, "`compare`: false alarms", f"{alarms} of {n_trials}"
        yield name, "`compare`: a column in cents is named", f"{caught} of {n_trials}"

    X, _ = data.public("mnist")
    X = X[rng.permutation(len(X))]
    with warnings.catch_warnings(action="ignore"):
        encoder = TableEncoder().fit(X[:10_000])
    for n_new in 30, 3000:
        alarms = sum(bool(encoder.compare(rng.choice(X[10_000:], n_new))) for _ in range(20))
        yield f"mnist, 10,000 rows and then {n_new:,}", "`compare`: false alarms", f"{alarms} of 20"


def chance_findings() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for n, k in (60, 2), (2000, 6):
        tables = (_customers(rng, n)[0] for _ in range(200))
        found = (describe_clusters(table, rng.integers(k, size=n))["column"] for table in tables)
        name = f"mixed tables of {n:,} rows, {k} random clusters"
        yield (
            name,
            "`describe_clusters`: any finding",
            f"{sum(f.notna().any() for f in found)} of 200",
        )


MEASURES = [segments, shifts, chance_findings]
