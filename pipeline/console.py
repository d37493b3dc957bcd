"""Messages go to stderr, so that stdout holds nothing but results."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pipeline.errors import UserError

USER_ERROR_STATUS = 2
INTERRUPTED_STATUS = 130


def say(message: str) -> None:
    # A stopped run must still save its state when its terminal or pipe is gone.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_messages(level: int = logging.INFO) -> None:
    logger = logging.getLogger("pipeline")
    logger.setLevel(logging.DEBUG)
    logger.handlers = [_Messages(level)]
    logger.propagate = False


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        if not isinstance(error, BrokenPipeError):
            say(f"Error: {error}")
        sys.exit(USER_ERROR_STATUS)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
