"""Studies of learning from imprecise labels: their settings, jobs, tables, figures and claims."""
