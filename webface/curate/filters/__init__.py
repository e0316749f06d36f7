"""The filters that the curate stage applies. Where several drop one thing, the first one's reason counts."""

from webface.curate.filters.filter import Filter
from webface.util.registry import Registry

FILTERS = Registry[type[Filter]](
    __name__,
    {
        "eligibility": "eligibility:EligibilityFilter",
        "near_duplicates": "near_duplicates:NearDuplicateFilter",
        "selection": "selection:SelectionFilter",
        "max_images": "max_images:MaxImagesFilter",
        "rejected_subjects": "rejected_subjects:RejectedSubjectFilter",
        "overlap": "overlap:OverlapFilter",
        "faceless_subjects": "faceless_subjects:FacelessSubjectFilter",
        "min_images": "min_images:MinImagesFilter",
    },
)
