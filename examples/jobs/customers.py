"""Segment a table of mixed columns, and next month's too. Run make_data.py first."""

from pathlib import Path

from sklearn.pipeline import make_pipeline

import daskweak
from daskweak.cluster import KMeans
from daskweak.tables import TableEncoder, describe_clusters, predict_frame

data = Path(__file__).parent / "data" / "customers"
january = daskweak.read(data / "january.csv", id="customer", frame=True)
encoder, kmeans = TableEncoder(), KMeans("auto", random_state=0)
model = make_pipeline(encoder, kmeans).fit(january.X)
predictions = predict_frame(model, january, fitted=True).compute()
segments = describe_clusters(january.X, kmeans.labels_, top=3)
print(segments[["cluster", "size", "description"]].to_string(index=False))

february = daskweak.read(data / "february.csv", id="customer", frame=True)
next_month = predict_frame(model, february).compute()
print(encoder.compare(february.X))
