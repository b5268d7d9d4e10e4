description: >-
  The paper study with one seed in place of six. It gives every table and figure, without deviations, and so judges
  the paper's claims on the test images alone.
extends: paper # which later reuses the runs that this study has finished
seeds: [0]
budget:
  seeds: [0]
