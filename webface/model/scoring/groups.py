"""Each group's error rates at one threshold, which is set on the pairs of all groups together."""

from dataclasses import dataclass

_MIN_FALSE_ACCEPTS = 30  # Doddington's rule of 30: fewer errors give a rate that is mostly noise


@dataclass(frozen=True)
class GroupRates:
    """The rates are in percent, or None without such pairs. The fields' names are keys of results.json."""

    genuine_pairs: int
    impostor_pairs: int
    frr: float | None
    far: float | None

    @classmethod
    def count(cls, genuine: int, impostors: int, true_accepts: int, false_accepts: int) -> "GroupRates":
        frr = 100 * (1 - true_accepts / genuine) if genuine else None
        return cls(genuine, impostors, frr, 100 * false_accepts / impostors if impostors else None)


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, the overall false-accept rate in percent for which it was set, and each group's rates."""

    far: float
    threshold: float
    groups: dict[str, GroupRates]


def operating_far(impostor_pairs: int) -> tuple[float, int]:
    """Return 0.1, 1 or 10%, the lowest rate that the pairs measure well, and its number of false accepts."""
    far = next((far for far in (0.1, 1) if far / 100 * impostor_pairs >= _MIN_FALSE_ACCEPTS), 10)
    return far, max(int(far / 100 * impostor_pairs + 0.5), 1)
