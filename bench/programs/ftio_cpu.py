"""Prints the CPU seconds that FTIO takes over a file once it is warm, and the period it finds."""

import contextlib
import io
import sys
import time

from ftio.cli.ftio_core import main  # type: ignore[import-not-found]

small, large = sys.argv[1:]
with contextlib.redirect_stdout(io.StringIO()):
    main(["ftio", small, "-e", "no", "-f", "10"])
    start = time.process_time()
    predictions, _ = main(["ftio", large, "-e", "no", "-f", "10"])
    seconds = time.process_time() - start
print(seconds, 1 / predictions[0].get_dominant_freq())
