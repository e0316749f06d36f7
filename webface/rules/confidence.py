"""How a label's confidence is written."""


def rounded_confidence(confidence: float) -> float:
    """Round the probability of an error to two digits, which is all that an estimate supports."""
    return round(1 - float(f"{1 - confidence:.2g}"), 5)
