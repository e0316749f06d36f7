"""Load many embeddings at once, which is much quicker than decoding each row on its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import LargeBinary, type_coerce

from webface.db import schema as s
from webface.util.arrays import Floats
from webface.vision.alignment import is_profile
from webface.vision.score_normalisation import Whitening

stored_embedding = type_coerce(s.embeddings.c.vector, LargeBinary).label("embedding")


def decode_embeddings(stored: Sequence[bytes]) -> Floats:
    """Return stored embeddings as one array (n, d)."""
    embeddings = np.frombuffer(b"".join(stored), s.EMBEDDING_TYPE).astype(np.float32)
    return embeddings.reshape(len(stored), -1 if stored else 0)


def as_embeddings(faces: Sequence[Any], whitening: Whitening | None) -> Floats:
    """Return the embeddings (n, d) of rows with `stored_embedding` and a yaw, after any whitening."""
    embeddings = decode_embeddings([face.embedding for face in faces])
    if not (whitening and faces):
        return embeddings
    return whitening.apply(embeddings, np.array([is_profile(face.yaw) for face in faces]))
