usage:
  mandatory-flags:
    desc: >-
      Install the same version of the library `everylabel` beside Snakemake first, with pip. The workflow reads its
      study with that library.
  software-stack-deployment:
    conda: true
  report: true
