"""The release. workflow/Snakefile and CITATION.cff repeat it, and a test keeps them alike."""

VERSION = "0.2.0"
USER_AGENT = "everylabel (downloads images and datasets for research)"  # Zenodo answers 403 to that of requests
