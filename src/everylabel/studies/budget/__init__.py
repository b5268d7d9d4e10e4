"""The studies of repeated votes and of priced questions: their settings, jobs, tables, figures and claims."""
