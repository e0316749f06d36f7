"""Small helpers for writing SQL with SQLAlchemy.

Queries in this package write `column + 0` to keep SQLite from using that column's index, and so to fix the
order of a join.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Dialect,
    FromClause,
    Select,
    Table,
    TableValuedAlias,
    func,
    insert,
    select,
)

from webface.util.batching import batched

Ids = list[int] | Select[int]
TypedRow = TypeVar("TypedRow", bound=NamedTuple)


def count(db: Connection, query: Select[*tuple[Any, ...]]) -> int:
    return row_count(db, query.subquery())


def row_count(db: Connection, table: FromClause) -> int:
    return db.execute(select(func.count()).select_from(table)).scalar_one()


def raw_rows(db: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """Yield the rows as SQLite gives them, with nothing decoded. Use it for a pass over every face."""
    with db.execute(query) as result:
        while rows := result.cursor.fetchmany(500):
            yield from rows


def add_rows(
    db: Connection, table: Table, rows: Iterable[Sequence[object]], on_conflict: str = "ABORT"
) -> None:
    """Insert rows that have a value for each column, in order. It is several times as quick as `insert`."""
    statement, encoders = _compile_insert(table, db.dialect, on_conflict)
    for batch in batched(rows, 5000):
        columns: list[Iterable[object]] = list(zip(*batch, strict=True))
        for index, encode in encoders:
            columns[index] = map(encode, columns[index])
        db.exec_driver_sql(statement, list(zip(*columns, strict=True)))


def is_in(column: ColumnElement[Any], values: Iterable[object]) -> ColumnElement[bool]:
    """Return `column.in_(values)`, in a form that is not bound by SQLite's limit on parameters."""
    return column.in_(select(values_of(values)))


def values_of(values: Iterable[object]) -> TableValuedAlias:
    """Return a table of the values, with the one column `value`."""
    return func.json_each(json.dumps(list(values))).table_valued("value")


@lru_cache(maxsize=50)
def _compile_insert(
    table: Table, dialect: Dialect, on_conflict: str
) -> tuple[str, list[tuple[int, Callable[[Any], object]]]]:
    """Return the table's INSERT statement, and (index, encoder) for each column whose values need one."""
    statement = str(insert(table).prefix_with(f"OR {on_conflict}").compile(dialect=dialect))
    encoders = (column.type.dialect_impl(dialect).bind_processor(dialect) for column in table.c)
    return statement, [(index, encoder) for index, encoder in enumerate(encoders) if encoder]


def fetch(db: Connection, row_type: type[TypedRow], query: Select[*tuple[Any, ...]]) -> list[TypedRow]:
    """Run the query for the columns that `row_type`, a named tuple, has fields for."""
    columns = (query.selected_columns[name] for name in row_type._fields)
    return [*map(row_type._make, db.execute(query.with_only_columns(*columns, maintain_column_froms=True)))]
