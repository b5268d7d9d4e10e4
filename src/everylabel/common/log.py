"""The logger of the whole library, and how an error starts."""

import logging

ERROR_PREFIX = "error: "
log = logging.getLogger("everylabel")
