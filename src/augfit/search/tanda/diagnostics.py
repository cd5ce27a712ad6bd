"""How varied a set of sequences is (TANDA, appendix D.4)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import pdist

from augfit.core.types import IndexArray


def compute_jaccard_distance(steps: IndexArray) -> float:
    """The mean over pairs of sequences of 1 - sum(min) / sum(max), on their counts of each transform."""
    counts = (steps[:, :, None] == np.arange(steps.max() + 1)).sum(1)
    # With d the city-block distance and L the length, sum(min) = L - d/2 and sum(max) = L + d/2.
    differences = pdist(counts, "cityblock")
    return float(np.mean(differences / (steps.shape[1] + differences / 2))) if len(differences) else 0.0


def compute_unique_ngram_ratio(steps: IndexArray, transform_count: int, n: int = 3) -> float:
    """Distinct ngrams of `n` steps, over as many as these sequences could hold."""
    n = min(n, steps.shape[1])
    ngrams = sliding_window_view(steps, n, axis=1).reshape(-1, n)
    return len(np.unique(ngrams, axis=0)) / min(len(ngrams), transform_count**n)
