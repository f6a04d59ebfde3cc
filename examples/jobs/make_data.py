"""Write the input of the three jobs into data/, beside this file.

Each job also gets a truth.csv, which no job reads, to check its answers against.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

DIGITS = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
SEGMENTS = pd.DataFrame(
    [
        (0.38, 24, 18, 21, 0.4, 300, "basic", "app"),
        (0.30, 43, 64, 9, 0.8, 1300, "family", "web"),
        (0.20, 68, 27, 3, 3.5, 2900, "basic", "phone"),
        (0.12, 39, 210, 15, 1.5, 800, "business", "web"),
    ],
    index=["students", "families", "retired", "firms"],
    columns=["share", "age", "spend", "visits", "calls", "days", "plan", "channel"],
)


def write_embeddings(folder: Path) -> None:
    """scikit-learn's digits as unit vectors in twelve Parquet files, and forty labels."""
    pixels, digits = load_digits(return_X_y=True)
    vectors = normalize(PCA(32, random_state=0).fit_transform(pixels)).astype(np.float32)
    ids = [f"{i:03}" for i in range(len(digits))]
    table = pd.DataFrame({"id": ids, "embedding": list(vectors), "digit": DIGITS[digits]})
    table = table.sample(frac=1, random_state=0)

    (folder / "vectors").mkdir(parents=True, exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), 12)):
        part = table.iloc[rows][["id", "embedding"]]
        part.to_parquet(folder / "vectors" / f"part-{number}.parquet", index=False)
    truth = table[["id", "digit"]]
    labels = truth.groupby("digit").head(4).sample(frac=1, random_state=0)
    mistyped = pd.DataFrame({"id": ["1O24"], "digit": ["six"]})
    pd.concat([labels, mistyped]).to_csv(folder / "labels.csv", index=False)
    truth.to_csv(folder / "truth.csv", index=False)


def write_slides(folder: Path) -> None:
    """Two slides from each of 32 patients, as a file of tiles each. A tumour is a few tiles."""
    rng = np.random.default_rng(0)
    tissues = rng.normal(size=(5, 24))  # The last is tumour.
    stains = rng.normal(scale=0.35, size=(32, 24))
    grid = np.indices((16, 16)).reshape(2, -1).T
    (folder / "features").mkdir(parents=True, exist_ok=True)
    slides, tumours = [], []
    for number in range(64):
        slide, patient = f"{number:03}", number // 2
        tiles = grid[np.linalg.norm((grid - 7.5) / rng.uniform(4, 8, 2), axis=1) < 1]
        distances = np.linalg.norm(tiles[:, None] - rng.choice(tiles, 5), axis=2)
        tissue = distances[:, :4].argmin(axis=1)
        if has_tumour := patient % 2 == 1 and number % 8 != 7:
            tissue[distances[:, 4] < rng.uniform(1, 2.5)] = 4
        features = rng.normal(tissues[tissue] + stains[patient], 1.3).astype(np.float32)
        np.savez(folder / "features" / f"{slide}.npz", features=features, coords=256 * tiles)
        slides.append((slide, "tumour" if has_tumour else "normal", f"P{patient:02}"))
        tumours += [(slide, *place) for place in 256 * tiles[tissue == 4]]

    # The last two slides have no label yet, and one label has no slide.
    rows = [*slides[:-2], ("099", "normal", "P49")]
    labels = pd.DataFrame(rows, columns=["slide", "diagnosis", "patient"])
    labels.sample(frac=1, random_state=0).to_csv(folder / "labels.csv", index=False)
    pd.DataFrame(tumours, columns=["slide", "x", "y"]).to_csv(folder / "truth.csv", index=False)


def customers(first: int, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Numbers, categories, a date and empty cells, from four segments."""
    usual = SEGMENTS.sample(n, weights="share", replace=True, random_state=rng)

    def mostly(column: str) -> np.ndarray:
        return np.where(rng.random(n) < 0.9, usual[column], rng.choice(SEGMENTS[column], n))

    days = pd.to_timedelta(rng.gamma(12, usual["days"] / 12).round(), "D")
    table = pd.DataFrame(
        {
            "customer": [f"{i:05}" for i in range(first, first + n)],
            "age": pd.array(rng.normal(usual["age"], 5).clip(18).round(), "Int64"),
            "plan": mostly("plan"),
            "channel": mostly("channel"),
            "region": rng.choice(["North", "South", "East", "West"], n),
            "joined": pd.Timestamp("2026-01-01") - days,
            "monthly_spend": rng.lognormal(np.log(usual["spend"]), 0.25).round(2),
            "visits": rng.poisson(usual["visits"]),
            "support_calls": rng.poisson(usual["calls"]),
            "segment": usual.index,
        }
    )
    for column in "age", "region":
        table[column] = table[column].mask(rng.random(n) < 0.03)
    return table


def write_customers(folder: Path) -> None:
    """Two months. The second has its columns in another order, a new channel, and cents."""
    rng = np.random.default_rng(0)
    january, february = customers(0, 5000, rng), customers(5000, 800, rng)
    february.loc[rng.random(len(february)) < 0.05, "channel"] = "chat"
    february["monthly_spend"] = (100 * february["monthly_spend"]).round().astype(int)
    folder.mkdir(parents=True, exist_ok=True)
    january.drop(columns="segment").to_csv(folder / "january.csv", index=False)
    february.drop(columns="segment").sort_index(axis=1).to_csv(folder / "february.csv", index=False)
    pd.concat([january, february])[["customer", "segment"]].to_csv(
        folder / "truth.csv", index=False
    )


if __name__ == "__main__":
    data = Path(__file__).parent / "data"
    write_embeddings(data / "embeddings")
    write_slides(data / "slides")
    write_customers(data / "customers")
    print(f"Wrote {data}")
