"""A reader per tool, with a `TITLE`, `has_header` or `has_json` to know its files, and `read(files, question)`."""
