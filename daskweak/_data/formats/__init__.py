"""A reader for each file format, and what the readers of text share."""
