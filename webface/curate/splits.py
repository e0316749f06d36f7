"""Part the people into train, val and test, by the `split` setting and by the sources' `split` column."""

from collections import Counter, defaultdict
from itertools import accumulate

from sqlalchemy import Connection, func, select, union_all

from webface.dataset.manifest_columns import SPLITS
from webface.db import queries as q
from webface.db import schema as s
from webface.db.own_columns import has_split_column
from webface.util.labels import SPLIT


def person_splits(db: Connection, shares: str) -> dict[int, str]:
    """Return the split of each person who is not in train, by id. `shares` is as in "80/10/10", or "none".

    Subjects who are or may be one person get one split: that which most of their rows state, or else the one
    that the hash of their first id draws. So adding a person moves nobody else.
    """
    has_column = has_split_column(db)
    if shares == "none" and not has_column:
        return {}
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and `status` seldom needs it

    merges = q.load_merges(db)
    groups: DisjointSet[int] = DisjointSet(db.scalars(select(s.subjects.c.id)))
    for pair in (*merges.merged_into.items(), *q.doubtful_pairs(db)):
        groups.merge(*pair)

    ids, stated = defaultdict(list), defaultdict[int, Counter[str]](Counter)
    for subject_id, own_id, id_hash in db.execute(select(*s.listings.c["subject_id", "own_id", "id_hash"])):
        if subject_id:
            ids[groups[subject_id]].append((own_id, id_hash))
    for subject_id, split in _stated_splits(db) if has_column else ():
        stated[groups[subject_id]][split] += 1

    split_of = {group: _drawn_split(min(own_ids)[1], shares) for group, own_ids in ids.items()}
    split_of |= {group: max(SPLITS, key=votes.__getitem__) for group, votes in stated.items()}
    splits = ((subject_id, split_of.get(groups[subject_id], "train")) for subject_id in groups)
    return {subject_id: split for subject_id, split in splits if split != "train"}


def _stated_splits(db: Connection) -> list[tuple[int, str]]:
    """Return (subject id, split) for each row of a list or a roster that states one."""
    selects = []
    for table in (s.listings, s.tags):
        split = func.json_extract(table.c.own_columns, f"$.{SPLIT}")
        selects.append(select(table.c.subject_id, split).where(split.is_not(None), table.c.subject_id > 0))
    return [(subject_id, split) for subject_id, split in db.execute(union_all(*selects))]


def _drawn_split(id_hash: str, shares: str) -> str:
    if shares == "none" or not id_hash:
        return "train"
    ends = list(accumulate(map(float, shares.split("/"))))
    position = int(id_hash[-12:], 16) / 16**12 * ends[-1]  # the hold-out reads the hash's other end
    return SPLITS[sum(position >= end for end in ends[:-1])]
