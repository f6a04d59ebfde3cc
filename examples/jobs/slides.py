"""Classify slides from a file of tiles each, and find the tiles. Run make_data.py first."""

from pathlib import Path

import daskweak
from daskweak.mil import BagClassifier
from daskweak.tables import instance_frame, join_labels, out_of_fold, predict_frame

data = Path(__file__).parent / "data" / "slides"
slides = daskweak.read(data / "features", extras="coords")
labels = join_labels(slides, data / "labels.csv", label="diagnosis", group="patient")
print(labels)

model = BagClassifier(negative_class="normal", random_state=0)
labelled = slides.with_labels(labels.y, labels.groups)[labels.labelled]
held_out = out_of_fold(model, labelled, n_splits=5)
print("On patients that it has not seen:", held_out)

predictions = predict_frame(model.fit(labelled), slides)
tiles = instance_frame(model, slides).compute()
print(predictions.tail(2), tiles.nlargest(5, "score"), sep="\n")
