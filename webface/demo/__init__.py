"""An offline run of the whole pipeline: the sample pack, the sample site and their score."""
