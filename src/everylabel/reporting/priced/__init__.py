"""The table and figure of priced questions."""
