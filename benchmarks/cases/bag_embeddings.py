"""The peers are plain scikit-learn, with the same sizes and samples as ours."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from benchmarks.case import Case, Peer
from benchmarks.planted import N_FEATURES, planted_bags
from daskweak.mil import CCE, BagClassifier, BagEmbedding, InstanceClassifier

BagList = list[np.ndarray]
_GAMMA = 1 / (2 * N_FEATURES)
_SHARE, _LARGE_SHARE = 0.02, 0.3


def _drawn(Z: np.ndarray, size: int) -> np.ndarray:
    return Z[np.random.default_rng(0).choice(len(Z), min(size, len(Z)), replace=False)]


def _starts(bags: BagList) -> np.ndarray:
    return np.cumsum([0, *map(len, bags[:-1])])


class Embedded:
    """Fits and transforms, so that both are timed."""

    def __init__(self, method: str) -> None:
        self.method = method

    def fit(self, bags: Any, y: Any) -> Self:
        self.vectors = np.asarray(BagEmbedding(self.method, random_state=0).fit_transform(bags))
        return self


class EmbeddedByLoop(Embedded):
    def fit(self, bags: BagList, y: Any) -> Self:
        Z = StandardScaler().fit_transform(np.concatenate(bags))
        self.vectors = getattr(self, f"_{self.method}")(Z, np.split(Z, _starts(bags)[1:]))
        return self

    def _summary(self, Z: np.ndarray, bags: BagList) -> np.ndarray:
        return np.array([np.concatenate([bag.min(0), bag.max(0), bag.mean(0)]) for bag in bags])

    def _concat(self, Z: np.ndarray, bags: BagList) -> np.ndarray:
        vectors = np.zeros((len(bags), 32, N_FEATURES), Z.dtype)
        for vector, bag in zip(vectors, bags, strict=True):
            vector[: len(bag)] = bag[np.lexsort(bag.T[::-1])[:32]]
        return vectors.reshape(len(bags), -1)

    def _mean_map(self, Z: np.ndarray, bags: BagList, size: int = 256) -> np.ndarray:
        features = Nystroem(gamma=_GAMMA, n_components=size, random_state=0).fit(Z)
        return np.array([bag.mean(0) for bag in self._in_batches(features.transform, bags)])

    def _miles(self, Z: np.ndarray, bags: BagList, size: int = 256) -> np.ndarray:
        kernel = partial(rbf_kernel, Y=_drawn(Z, size), gamma=_GAMMA)
        return np.array([bag.max(0) for bag in self._in_batches(kernel, bags)])

    def _vlad(self, Z: np.ndarray, bags: BagList) -> np.ndarray:
        model = KMeans(16, random_state=0).fit(_drawn(Z, 8192))
        hot, centers = np.eye(16, dtype=Z.dtype), model.cluster_centers_
        sums = [
            hot[labels].T @ (bag - centers[labels])
            for bag, labels in zip(bags, self._in_batches(model.predict, bags), strict=True)
        ]
        return self._normalised(np.array(sums))

    def _fisher(self, Z: np.ndarray, bags: BagList) -> np.ndarray:
        model = GaussianMixture(8, covariance_type="diag", tol=0.01, reg_covar=0.01, random_state=0)
        means, variances = model.fit(_drawn(Z, 8192)).means_, model.covariances_
        shares = zip(bags, self._in_batches(model.predict_proba, bags), strict=True)
        moments = [(p.sum(0)[:, None], p.T @ bag, p.T @ bag**2) for bag, p in shares]
        mass, first, second = map(np.array, zip(*moments, strict=True))
        of_means = (first - mass * means) / np.sqrt(variances)
        of_spreads = ((second - 2 * means * first + mass * means**2) / variances - mass) / 2**0.5
        of_weights = mass - mass.sum(axis=1, keepdims=True) * model.weights_[:, None]
        slopes = np.concatenate([of_means, of_spreads, of_weights], axis=2)
        return self._normalised(slopes / np.sqrt(model.weights_)[:, None])

    @staticmethod
    def _in_batches(function: Any, bags: BagList) -> Any:
        """A call for each bag would mostly time scikit-learn's checks."""
        for first in range(0, len(bags), 100):
            batch = bags[first : first + 100]
            yield from np.split(function(np.concatenate(batch)), _starts(batch)[1:])

    @staticmethod
    def _normalised(sums: np.ndarray) -> np.ndarray:
        return normalize((np.sign(sums) * np.sqrt(np.abs(sums))).reshape(len(sums), -1))


class CCEByLoop:
    def fit(self, bags: BagList, y: np.ndarray) -> Self:
        self.scaler = StandardScaler().fit(np.concatenate(bags))
        drawn = _drawn(self.scaler.transform(np.concatenate(bags)), 2**15)
        sizes = np.linspace(20, 256, 15, dtype=int)
        self.clusterings = [
            KMeans(k, init="random", n_init=1, max_iter=3).fit(drawn) for k in sizes
        ]
        self.members = [LinearSVC().fit(bits, y) for bits in self._bits(bags)]
        return self

    def predict(self, bags: BagList) -> np.ndarray:
        votes = map(LinearSVC.predict, self.members, self._bits(bags))
        return np.mean(list(votes), axis=0) > 0.5

    def _bits(self, bags: BagList) -> Any:
        Z = self.scaler.transform(np.concatenate(bags))
        owners = np.repeat(np.arange(len(bags)), list(map(len, bags)))
        for clustering in self.clusterings:
            bits = np.zeros((len(bags), clustering.n_clusters))
            bits[owners, clustering.predict(Z)] = 1
            yield bits


class PassedDownByLoop:
    def fit(self, bags: BagList, y: np.ndarray) -> Self:
        X, sizes, peaks = np.concatenate(bags), list(map(len, bags)), np.empty(len(y))
        self.model = make_pipeline(StandardScaler(), LogisticRegression())
        for _, test in KFold(3).split(y):
            seen = np.repeat(~np.isin(np.arange(len(y)), test), sizes)
            self.model.fit(X[seen], y.repeat(sizes)[seen])
            peaks[test] = self._peaks([bags[i] for i in test])[:, 0]
        self.model.fit(X, y.repeat(sizes))
        self.threshold = LogisticRegression().fit(peaks[:, None], y)
        return self

    def predict(self, bags: BagList) -> np.ndarray:
        return self.threshold.predict(self._peaks(bags))

    def _peaks(self, bags: BagList) -> np.ndarray:
        scores = self.model.decision_function(np.concatenate(bags))
        return np.maximum.reduceat(scores, _starts(bags))[:, None]


class StackedByLoop(EmbeddedByLoop):
    """`BagClassifier`'s five members, with a simpler start for the search for instances."""

    def fit(self, bags: BagList, y: np.ndarray) -> Self:
        Z = StandardScaler().fit_transform(np.concatenate(bags))
        bags = np.split(Z, _starts(bags)[1:])
        summary, miles = self._summary(Z, bags), self._miles(Z, bags, 512)
        forest = ExtraTreesClassifier(128, bootstrap=True, oob_score=True, n_jobs=-1)
        scores = [forest.fit(summary, y).oob_decision_function_[:, 1]]
        kernel = Nystroem(n_components=512).fit_transform
        for features in kernel(summary), normalize(self._mean_map(Z, bags, 512)), kernel(miles):
            ridge = RidgeClassifier().fit(features, y)
            scores.append(cross_val_predict(ridge, features, y, cv=12, method="decision_function"))
        scores += [self._by_witnesses(bags, y == code) for code in (0, 1)]
        self.validated = (
            LogisticRegression().fit(np.transpose(scores), y).score(np.transpose(scores), y)
        )
        return self

    def _by_witnesses(self, bags: BagList, positive: np.ndarray) -> np.ndarray:
        peaks, sample = np.empty(len(bags)), np.arange(min(600, len(bags)))
        self._search([bags[i] for i in sample], positive[sample])
        for fold in range(4):
            train = sample[sample % 4 != fold]
            model = self._search([bags[i] for i in train], positive[train])
            peaks[fold::4] = list(map(np.max, self._in_batches(model.predict, bags[fold::4])))
        return peaks

    def _search(self, bags: BagList, positive: np.ndarray) -> KernelRidge:
        scores = [np.linalg.norm(bag, axis=1) for bag in bags]
        for _ in range(6):
            tops = [bag[own.argmax()] for bag, own in zip(bags, scores, strict=True)]
            model = KernelRidge(0.3, kernel="rbf", gamma=_GAMMA)
            model.fit(np.array(tops), positive.astype(np.float32))
            scores = list(self._in_batches(model.predict, bags))
        return model


def _separability(model: Embedded, bags: BagList, y: np.ndarray) -> float:
    train, test = slice(2000), slice(2000, 4000)
    ridge = make_pipeline(StandardScaler(), RidgeClassifier()).fit(model.vectors[train], y[train])
    return float(ridge.score(model.vectors[test], y[test]))


def _held_out(share: float, model: Any, bags: BagList, y: np.ndarray) -> float:
    if isinstance(model, StackedByLoop):
        return model.validated
    new = planted_bags(1000, 50, share, seed=1)
    predicted = model.predict(np.split(np.asarray(new.instances), new.offsets[1:-1]))
    return float(np.mean(predicted == new.labels))


def _embedding(method: str) -> Case:
    peers = {"scikit-learn loop": Peer(lambda bags: EmbeddedByLoop(method), 3)}
    load = partial(planted_bags, 100_000, 50, _SHARE, 0)
    return Case(load, lambda bags: Embedded(method), peers, "accuracy", _separability, lambda y: y)


def _classifier(kind: Any, peer: Any, n_bags: int, share: float = _SHARE) -> Case:
    load, quality = partial(planted_bags, n_bags, 50, share, 0), partial(_held_out, share)
    peers = {"scikit-learn loop": Peer(lambda bags: peer(), 3)}
    return Case(load, lambda bags: kind(random_state=0), peers, "accuracy", quality, lambda y: y)


CASES = {
    **{
        f"bag-embedding-{method}-100k": _embedding(method)
        for method in ("summary", "concat", "mean_map", "miles", "vlad", "fisher")
    },
    "cce-100k": _classifier(CCE, CCEByLoop, 100_000),
    "instance-classifier-20k": _classifier(
        InstanceClassifier, PassedDownByLoop, 20_000, _LARGE_SHARE
    ),
    "bag-classifier-10k": _classifier(BagClassifier, partial(StackedByLoop, "summary"), 10_000),
}
