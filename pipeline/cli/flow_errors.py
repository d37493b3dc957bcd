"""How a command ends when its flow fails or is stopped."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flows.errors import FlowError, StageCrashedError
from pipeline.console import INTERRUPTED_STATUS, say
from pipeline.errors import UserError


@contextmanager
def flow_errors() -> Iterator[None]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    try:
        yield
    except FlowError as error:
        raise UserError(str(error)) from None
    except StageCrashedError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        say("Stopped. The next run goes on from here.")
        sys.exit(INTERRUPTED_STATUS)
