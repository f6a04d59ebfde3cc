"""From a table of tiles to the tiles that make a slide positive. Needs "daskweak[plot]"."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import GroupKFold, cross_val_score

from daskweak import plot
from daskweak.mil import BagClassifier, Bags

N_SLIDES, SIDE = 64, 5

# A table with a row for each tile. Tiles are handwritten digits, and a 4 stands for a tumour.
rng = np.random.default_rng(0)
pixels, digits = load_digits(return_X_y=True)
tiles = rng.permutation(np.flatnonzero(digits != 4))[: N_SLIDES * SIDE**2].reshape(N_SLIDES, -1)
has_tumour = np.arange(N_SLIDES) % 2 == 1
tumours = rng.permutation(np.flatnonzero(digits == 4))[: N_SLIDES // 2]
tiles[has_tumour, rng.integers(SIDE**2, size=len(tumours))] = tumours

slide, y, x = np.indices((N_SLIDES, SIDE, SIDE)).reshape(3, -1)
table = pd.DataFrame(pixels[tiles.ravel()]).add_prefix("pixel ")
table = table.assign(slide=slide, patient=slide // 4, x=x, y=y)
table["diagnosis"] = np.where(has_tumour[slide], "tumour", "normal")

with tempfile.TemporaryDirectory() as folder:
    store = Path(folder) / "slides.zarr"
    Bags.from_frame(
        table, bag="slide", label="diagnosis", group="patient", extras=["x", "y"]
    ).to_zarr(store)
    bags = Bags.from_zarr(store)
    print(bags)

    # A patient's slides stay on one side of every split: here, and inside the model.
    model = BagClassifier(negative_class="normal", random_state=0)
    scores = cross_val_score(model, bags, bags.labels, groups=bags.groups, cv=GroupKFold(4))
    print(f"Slides of new patients: {scores.mean():.0%} right")

    model.fit(bags[:-4])
    top = int(model.instance_scores(bags[-1:]).argmax())
    print(f"The top tile of the last slide shows a {digits[tiles[-1, top]]}")
    plot.instance_scores(model, bags, -1, coords=["x", "y"]).figure.savefig("slide.png")  # type: ignore[union-attr]
    print("Wrote slide.png")
