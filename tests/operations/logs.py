import logging
from contextlib import contextmanager
from io import StringIO

from knowgate.operations.logs import LineFormatter


@contextmanager
def logged(formatter=None):
    """What the product would write to standard error during the block."""
    handler = logging.StreamHandler(StringIO())
    handler.setFormatter(formatter or LineFormatter())
    logging.root.addHandler(handler)
    try:
        yield handler.stream
    finally:
        logging.root.removeHandler(handler)
