"""All Prefect code. It drives DVC, and imports nothing from `pipeline`."""

import os

# Before Prefect is imported, and for every child. A user's own values win.
os.environ.setdefault("DO_NOT_TRACK", "true")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")


class FlowError(Exception):
    """A mistake the user can put right. The message names the cause and the cure."""


class StageCrashedError(Exception):
    """A stage ended for a reason that only its own output shows."""
