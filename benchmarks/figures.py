"""A row of the benchmark's table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    measure: str
    value: str
    target: str = ""
    is_met: bool = True

    def __str__(self) -> str:
        return f"| {self.measure} | {self.value} | {self.target}{'' if self.is_met else ' **MISSED**'} |"
