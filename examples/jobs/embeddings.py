"""Label 1,797 embeddings from forty labels in another file. Run make_data.py first."""

from pathlib import Path

import daskweak
from daskweak.semi_supervised import PoissonLearning, suggest_labels
from daskweak.tables import join_labels, predict_frame

data = Path(__file__).parent / "data" / "embeddings"
table = daskweak.read(data / "vectors", id="id")
labels = join_labels(table.ids, data / "labels.csv")
print(labels)

model = PoissonLearning(random_state=0).fit(table.X, labels.y)
predictions = predict_frame(model, table, y=labels.y).compute()
print(predictions.nsmallest(5, "confidence"))
print("Label these next:", *table.ids[suggest_labels(model, table.X, 5)].compute())
