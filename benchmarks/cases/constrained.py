from functools import partial

from benchmarks import data
from benchmarks.case import Case, M, Peer
from benchmarks.cases.clustering import mutual_information
from benchmarks.constrained_loops import PlainConstrainedKMeans
from daskweak.cluster import ConstrainedKMeans

# Both start at the same class means, and end at the same fixed point.
CASES = {
    "constrained-kmeans-1Mx16": Case(
        partial(data.blobs, M, 16, 10, 7),
        lambda X: ConstrainedKMeans(tol=0),
        {"plain NumPy": Peer(lambda X: PlainConstrainedKMeans(), 10)},
        "NMI",
        mutual_information,
        partial(data.few_labels, each=10),
    )
}
