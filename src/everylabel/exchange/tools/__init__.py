"""A file per tool, with its reader and, where results can go back, its writer."""
