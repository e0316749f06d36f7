"""The nearest of many identity centres."""

import numpy as np

from webface.arrays import Floats, Ints


def nearest(queries: Floats, among: Floats, count: int) -> tuple[Floats, Ints]:
    """The inner products (q, k), best first, and their places in `among`. It is exact, on a GPU or not."""
    import faiss

    index: faiss.Index = faiss.IndexFlatIP(among.shape[1])
    if faiss.get_num_gpus():
        index = faiss.index_cpu_to_all_gpus(index)
    index.add(np.ascontiguousarray(among, np.float32))
    scores, places = index.search(np.ascontiguousarray(queries, np.float32), min(count, len(among)))
    return scores, places
