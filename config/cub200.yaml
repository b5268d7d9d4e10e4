# Not run: the reader has met only a miniature of the archive's layout, and the download is untried.
description: The birds100 study on all of the public CUB-200-2011 archive, under our own hierarchy of its classes.
extends: birds100
datasets:
  birds100: null
  cub200:
rebuilding: The command downloads the public CUB-200-2011 archive (1.2 GB).
