"""The release. workflow/Snakefile and CITATION.cff repeat it, and a test keeps them alike."""

VERSION = "0.2.0"
