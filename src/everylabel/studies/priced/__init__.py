"""Priced questions as a study: its settings, jobs, table, figure and claim."""
