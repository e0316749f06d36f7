"""Read the JSON files in which Wikidata's query service saves a SPARQL query's results."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from webface.errors import WebfaceError
from webface.util.files import read_text
from webface.util.tables import TableRow


class _Term(BaseModel):
    value: str


class _Bindings(BaseModel):
    bindings: list[dict[str, _Term]]


class _VerboseResults(BaseModel):
    results: _Bindings


_Results = _VerboseResults | list[dict[str, str]]  # the service offers "JSON (verbose)" and "JSON"


def sparql_rows(path: Path) -> tuple[tuple[str, ...], list[TableRow]]:
    """Return the variables as a header, and the results as rows from 1. An unbound variable has no cell."""
    try:
        results = TypeAdapter[_Results](_Results).validate_json(read_text(path))
    except ValidationError as error:
        raise WebfaceError(
            f"{path} is not the JSON of a SPARQL query's results, or it is cut off."
        ) from error
    if isinstance(results, _VerboseResults):
        bindings = results.results.bindings
        results = [{variable: term.value for variable, term in result.items()} for result in bindings]
    rows = [
        TableRow(number, {variable.casefold(): value for variable, value in result.items() if value})
        for number, result in enumerate(results, 1)
    ]
    return tuple(dict.fromkeys(variable for result in results for variable in result)), rows
