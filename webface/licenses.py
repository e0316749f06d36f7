"""Compare licences, however they are spelt: "CC BY-SA 4.0", "cc-by-sa-4.0", or the deed's address."""

import re
from functools import lru_cache

_SPELLINGS = (
    (r".*creativecommons-org-licenses", "cc"),
    (r".*creativecommons-org-publicdomain-zero|^cc-(zero|0)", "cc0"),
    (r".*creativecommons-org-publicdomain-mark|^public-domain(-mark)?|^pdm", "pd"),
)


@lru_cache(maxsize=1024)
def is_allowed(license: str, allowed: tuple[str, ...]) -> bool:
    """An allowed name covers its versions and ports: "cc-by" covers "CC BY 3.0 de", but not "CC BY-NC"."""
    given = _code(license)
    return any(
        re.fullmatch(rf"{re.escape(name)}({'-' if name == 'pd' else '-[0-9]'}.*)?", given)
        for name in map(_code, allowed)
    )


def _code(license: str) -> str:
    code = "-".join(re.findall(r"[a-z0-9]+", license.lower()[:200]))
    for spelling, usual in _SPELLINGS:
        code = re.sub(spelling, usual, code, count=1)
    return code
