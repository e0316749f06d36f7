"""The reasons for which a roster's row, a page, a link, a photo, a face or a subject is dropped."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """A reason's value is its code, which is stored and exported. Its `meaning` is shown to users."""

    meaning: str

    def __new__(cls, code: str, meaning: str = "") -> Self:
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.meaning = meaning
        return reason

    # Rows of a roster
    AMBIGUOUS = "ambiguous", "the row matches several people, and you have not chosen one"
    NOT_FOUND = "not_found", "Wikidata has no such person"
    # Pages and links
    ROBOTS = "robots", "the site's robots.txt disallows it"
    OPTED_OUT = "opted_out", "its owner has opted out of indexing or data mining"
    REFUSED = "refused", "the site refused the request"
    DEAD_LINK = "dead_link", "there is nothing at that address"
    UNREACHABLE = "unreachable", "no complete response arrived; the next crawl tries again"
    BLOCKED_ADDRESS = "blocked_address", "it leads off the site, or to a local or private address"
    LOOP = "loop", "it leads back to a page that was already read"
    NOT_A_PERSON = "not_a_person", "the page is not about one person"
    OFF_SUBJECT = "off_subject", "the category's title does not suggest photos of the subject"
    MISSING_FILE = "missing_file", "the file is missing or unreadable"
    TOO_LARGE = "too_large", "it exceeds a limit on bytes, pixels or pages"
    WRONG_CHECKSUM = "wrong_checksum", "the file does not match the checksum in the list"
    LICENSE = "license", "its licence is unknown, or not among those allowed"
    MINOR = "minor", "somebody is under 18, according to the dates or a reviewer"
    FORGOTTEN = "forgotten", "it is on the blocklist of erased people and photos"
    # Photos
    UNLISTED = "unlisted", "no source lists it any more; it stays in the store until `prune`"
    PRUNED = "pruned", "`prune` has deleted its photo or its embedding"
    BROKEN_IMAGE = "broken_image", "the file is damaged, or is not an image"
    NO_FACE = "no_face", "no face of at least the minimum size was detected"
    # Faces
    AGE_UNSURE = "age_unsure", "it awaits review: somebody in the photo may have been under 18"
    OUTSIDE_BOX = "outside_box", "the face is outside the source's boxes for the tagged people"
    UNTAGGED = "untagged", "no source tags its photo any more"  # only in exports from catalog format 6
    NO_MATCH = "no_match", "the face matches nobody who is tagged in its photo"
    FITS_ANOTHER = "fits_another", "the face matches another subject better than the one it is tagged with"
    DUPLICATE = "duplicate", "it is a near-duplicate of a better image, which is kept"
    CONFLICT = "conflict", "a near-duplicate of it is labelled as another subject"
    OUTMATCHED = "outmatched", "another face in its photo matches the tagged person better"
    LOW_CONFIDENCE = "low_confidence", "its label's confidence is below min_confidence"
    LOW_QUALITY = "low_quality", "its quality is below min_quality"
    HIGH_YAW = "high_yaw", "the head is turned further than max_yaw"
    TOO_MANY = "too_many", "the subject has max_images better or more varied faces"
    # Subjects, and through them their faces
    REJECTED = "rejected", "a reviewer rejected it"
    UNSURE = "unsure", "two different faces are about equally likely to be this person"
    NO_SEED = "no_seed", "the photos do not show which face is the subject's"
    MERGED = "merged", "merged into another subject who is the same person"
    OVERLAP = "overlap", "the person is in an excluded benchmark"
    TOO_FEW = "too_few", "the subject has fewer images than the minimum"


class Deferral(StrEnum):
    """Why a host's downloads are left for a later run. It follows the host in an `unreachable` detail."""

    WAIT = "asks us to wait"
    SLOW_DOWN = "keeps asking us to slow down"
    SILENT = "has stopped answering"


def is_deferral(reason: str | None, detail: str | None) -> bool:
    return reason == Reason.UNREACHABLE and any(cause in (detail or "") for cause in Deferral)
