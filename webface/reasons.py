"""Why a page, link, photo, face or subject was dropped."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    meaning: str

    def __new__(cls, code: str, meaning: str = "") -> Self:
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.meaning = meaning
        return reason

    # Pages and links
    ROBOTS = "robots", "the site's robots.txt forbids it"
    REFUSED = "refused", "the site refused the request"
    DEAD_LINK = "dead_link", "nothing is at that address"
    UNREACHABLE = "unreachable", "no whole answer came; the next crawl tries again"
    BLOCKED_ADDRESS = "blocked_address", "it leads off the site, or to a local or private address"
    NOT_A_PERSON = "not_a_person", "the page describes no schema.org Person"
    MISSING_FILE = "missing_file", "the file is missing or unreadable"
    TOO_LARGE = "too_large", "over the limit in bytes or pixels"
    # Photos
    BROKEN_IMAGE = "broken_image", "not an image, or a damaged one"
    NO_FACE = "no_face", "no face of the minimum size"
    # Faces
    UNTAGGED = "untagged", "no source tags its photo any more"
    NO_MATCH = "no_match", "matches nobody tagged in its photo"
    OUTMATCHED = "outmatched", "another face in its photo fits the name better"
    # Subjects, and through them their faces
    UNSURE = "unsure", "two rivals have an equal claim"
    NO_SEED = "no_seed", "the photos do not show which face is the subject's"
    OVERLAP = "overlap", "the name is in an excluded benchmark"
    TOO_FEW = "too_few", "fewer images than the minimum"
