"""The annotation-budget benchmark as a study: its settings, jobs, tables, figures and claims."""
