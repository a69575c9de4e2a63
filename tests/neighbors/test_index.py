import numpy as np
import pytest

from neighbors import index as module
from neighbors.index import DiseaseIndex, faiss_has_gpu

LABELS = np.array([0] * 30 + [1] * 3 + [2])
on_gpu = pytest.param(True, marks=pytest.mark.skipif(not faiss_has_gpu(), reason="no FAISS GPU"))


@pytest.fixture
def vectors():
    values = np.random.default_rng(0).normal(size=(len(LABELS), 16)).astype(np.float32)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


@pytest.mark.parametrize("gpu", [False, on_gpu])
def test_search_equals_brute_force_and_marks_missing_neighbours(vectors, gpu, monkeypatch):
    monkeypatch.setattr(module, "faiss_has_gpu", lambda: gpu)
    found = DiseaseIndex(vectors, LABELS, 3).search(vectors[:5], 10)
    for query, by_disease in zip(vectors[:5], found, strict=True):
        for label, rows in enumerate(by_disease):
            nearest = sorted(np.flatnonzero(label == LABELS), key=lambda row: -query @ vectors[row])
            assert rows.tolist() == (nearest + [-1] * 10)[:10]


def test_neither_a_record_nor_its_duplicate_is_its_own_evidence(vectors):
    groups = np.arange(len(LABELS))
    groups[[1, 2, 30]] = 0
    vectors[[1, 2, 30]] = vectors[0]
    found = DiseaseIndex(vectors, LABELS, 3).search_others(vectors, 10, groups)
    assert not ((groups[found] == groups[:, None, None]) & (found >= 0)).any()
    assert (found[0] >= 0).sum(1).tolist() == [10, 2, 1]
    assert found[33, 2].tolist() == [-1] * 10
