"""The review page: a local web app in which a person settles what the pipeline is unsure of."""
