"""Look up the embeddings of an export's faces in the catalog."""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import Connection, select

from webface.db import queries as q
from webface.db import schema as s
from webface.db.embeddings import decode_embeddings, stored_embedding
from webface.db.sql import is_in
from webface.errors import WebfaceError
from webface.util.arrays import Floats, l2_normalise
from webface.util.batching import batched

_BATCH = 5000  # faces
_EMBEDDINGS = (
    select(s.subjects.c.key, s.photos.c.sha256, stored_embedding)
    .select_from(
        s.photos.join(s.faces).join(s.embeddings).join(s.assignments, s.assignments.c.face_id == s.faces.c.id)
    )
    .join(s.subjects, s.subjects.c.id == s.assignments.c.subject_id + 0)
    .where(q.is_labelled, q.has_embedding)
)


def face_embeddings(db: Connection, labels: Iterable[tuple[str, str]]) -> Iterator[Floats]:
    """Yield the unit embeddings (n, d) of faces in batches. A label is (subject's key, photo's SHA-256)."""
    for batch in batched(labels, _BATCH):
        rows = db.execute(_EMBEDDINGS.where(is_in(s.photos.c.sha256, {sha256 for _, sha256 in batch})))
        stored = {(key, sha256): embedding for key, sha256, embedding in rows}
        if any(label not in stored for label in batch):
            raise WebfaceError("Some faces have no embedding. A dataset that is rebuilt from links has none.")
        yield l2_normalise(decode_embeddings([stored[label] for label in batch])).astype(np.float32)
