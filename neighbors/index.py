"""One FAISS index for each disease: its records nearest to a note."""

import copy
import threading
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

_MOST_REPEATS = 50  # a text repeated more often than this gets less evidence, never its own


def faiss_has_gpu() -> bool:
    return hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0


class DiseaseIndex:
    def __init__(
        self, vectors: NDArray[np.float32], labels: NDArray[np.int64], classes: int
    ) -> None:
        """`vectors`, (records, dim), have unit length; `labels` are their classes."""
        self._labels = labels
        self._resources = faiss.StandardGpuResources() if faiss_has_gpu() else None
        self._lock = threading.Lock()  # GPU indexes may not be searched from two threads
        members = [np.flatnonzero(labels == label) for label in range(classes)]
        self._indexes = [self._build(vectors[rows]) for rows in members]
        # FAISS gives -1 for a missing neighbour. The last entry keeps it -1, not some patient.
        self._rows = [np.append(rows, -1) for rows in members]

    def _build(self, vectors: NDArray[np.float32]) -> Any:
        index = faiss.IndexFlatIP(vectors.shape[1])
        if self._resources is not None:
            index = faiss.index_cpu_to_gpu(self._resources, 0, index)
        index.add(vectors)
        return index

    def extended(self, vectors: NDArray[np.float32], labels: NDArray[np.int64]) -> "DiseaseIndex":
        """A copy with more records after these. Other diseases' indexes are shared."""
        both = copy.copy(self)
        both._labels = np.concatenate([self._labels, labels])
        both._indexes, both._rows = list(self._indexes), list(self._rows)
        with self._lock:
            for label in np.unique(labels):
                added = np.flatnonzero(labels == label)
                present = self._indexes[label].reconstruct_n(0, self._indexes[label].ntotal)
                both._indexes[label] = self._build(np.concatenate([present, vectors[added]]))
                both._rows[label] = np.insert(self._rows[label], -1, added + len(self._labels))
        return both

    def search(self, queries: NDArray[np.float32], count: int) -> NDArray[np.int32]:
        """Record rows, (queries, classes, count), nearest first, then -1 if there are too few."""
        found = np.empty((len(queries), len(self._indexes), count), dtype=np.int32)
        with self._lock:
            # These searches are small, and a second pool of spinning threads starves torch's.
            threads = faiss.omp_get_max_threads()
            faiss.omp_set_num_threads(1)
            try:
                for label, (index, rows) in enumerate(zip(self._indexes, self._rows, strict=True)):
                    found[:, label] = rows[index.search(queries, count)[1]]
            finally:
                faiss.omp_set_num_threads(threads)
        return found

    def search_others(
        self, vectors: NDArray[np.float32], count: int, groups: NDArray[np.int64]
    ) -> NDArray[np.int32]:
        """`search` for the indexed records and any after them, leaving out each one's own group.

        Records with the same text share a group, so none is the evidence for its own duplicate.
        """
        indexed = np.stack([groups[: len(self._labels)], self._labels])
        _, repeats = np.unique(indexed, axis=1, return_counts=True)
        found = np.empty((len(vectors), len(self._indexes), count), dtype=np.int32)
        for start in range(0, len(vectors), 1024):
            part = slice(start, start + 1024)
            rows = self.search(vectors[part], count + min(int(repeats.max()), _MOST_REPEATS))
            rows[groups[rows] == groups[part, None, None]] = -1
            order = np.argsort(rows < 0, axis=-1, kind="stable")[..., :count]
            found[part] = np.take_along_axis(rows, order, -1)
        return found
