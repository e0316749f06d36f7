"""Compose photos from the ORL portraits, and tag them as carelessly as web galleries do."""

import random
from dataclasses import dataclass

from PIL import Image

from webface.demo.orl import load_portraits

_MARGIN = 30
_STRANGERS = 8  # the last of the 40 people are never listed

Portrait = tuple[int, int]  # a person, and which of their shots


@dataclass(frozen=True)
class Photo:
    file: str
    image: Image.Image
    shown: dict[Portrait, tuple[int, int]]  # from which x to which
    tags: list[int]
    main: bool  # of its one tag


def subject_name(person: int) -> str:
    return f"Subject {person:02}"


class Album:
    """Photos of subjects 1 to `subjects`, at most 32. The faults go by a subject's number, so all occur."""

    def __init__(self, subjects: int = 32, seed: int = 0) -> None:
        self.subjects = list(range(1, subjects + 1))
        self.photos: list[Photo] = []
        self._random = random.Random(seed)
        self._portraits = load_portraits()
        self._unused = {
            who: [(who, at) for at in range(len(shots))] for who, shots in self._portraits.items()
        }
        self._strangers = list(self._portraits)[-_STRANGERS:]
        for person in self.subjects:
            self._random.shuffle(self._unused[person])
            if person % 11 == 0:  # seldom photographed
                del self._unused[person][3:]
            self._add_main_photo(person)
        while waiting := [person for person in self.subjects if self._unused[person]]:
            self._add_gallery_photo(self._random.choice(waiting), waiting)

    def _add_main_photo(self, person: int) -> None:
        match person % 8:
            case 2:  # there is none
                return
            case 4:
                shown = [self._stranger()]
            case 6:
                shown = [self._unused[person].pop(), self._stranger()]
            case _:
                shown = [self._unused[person].pop()]
        self._add(shown, [person], main=True)

    def _add_gallery_photo(self, person: int, waiting: list[int]) -> None:
        chance = self._random.random
        shown, tags = [self._unused[person].pop()], [person]
        if chance() < 0.35 and (guest := self._random.choice(waiting)) != person:
            shown.append(self._unused[guest].pop())
            tags += [guest] if chance() < 0.9 else []
        if person % 5 == 0 and chance() < 0.5:  # a partner who is never tagged
            shown.append(self._stranger(self._strangers[person % _STRANGERS]))
        elif chance() < 0.15:
            shown.append(self._stranger())
        if chance() < 0.1:  # tagged, but not there
            tags.append(self._random.choice(self.subjects))
        self._add(shown, tags)
        if chance() < 0.15:  # somebody else, or nobody, under the subject's name
            self._add([self._stranger()] if chance() < 0.8 else [], [person])

    def _stranger(self, person: int | None = None) -> Portrait:
        return self._random.choice(self._unused[person or self._random.choice(self._strangers)])

    def _add(self, portraits: list[Portrait], tags: list[int], main: bool = False) -> None:
        self._random.shuffle(portraits)
        tiles = [self._portraits[person][shot] for person, shot in portraits]
        scales = [self._random.uniform(0.9, 1.4) for _ in tiles]
        tiles = [
            t.resize((round(t.width * k), round(t.height * k))) for t, k in zip(tiles, scales, strict=True)
        ]
        width = sum(tile.width + _MARGIN for tile in tiles) + 2 * _MARGIN
        image = Image.new("RGB", (width, 220), tuple(self._random.randrange(40, 120) for _ in range(3)))
        shown, left = {}, _MARGIN
        for portrait, tile in zip(portraits, tiles, strict=True):
            image.paste(tile, (left, self._random.randint(_MARGIN, image.height - _MARGIN - tile.height)))
            shown[portrait] = left, left + tile.width
            left += tile.width + _MARGIN
        self.photos.append(Photo(f"{len(self.photos):03}.jpg", image, shown, sorted(set(tags)), main))
