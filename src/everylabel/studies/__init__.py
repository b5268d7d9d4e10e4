"""Studies: their files, their jobs and their records. Each kind of study has a subpackage."""
