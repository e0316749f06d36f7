"""Sites of person pages, IMDb among them, crawled or saved."""
