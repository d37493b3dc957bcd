"""How a flow fails."""


class FlowError(Exception):
    """A mistake the user can put right. The message names the cause and the cure."""


class StageCrashedError(Exception):
    """A stage ended for a reason that only its own output shows."""
