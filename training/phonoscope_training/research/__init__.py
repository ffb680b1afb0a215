"""The two papers' analyses, and training on a site's own patients."""
