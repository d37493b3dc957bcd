"""Python runs this in every process that the tests start."""

import atexit
import gc
import os
import sys

# As in our own processes: it takes a third off the start of DVC, Prefect and MLflow.
gc.set_threshold(700, 10, 1000)
atexit.register(gc.freeze)

if sys.orig_argv[-2:-1] == ["pipeline.stages"] and os.path.isdir(".git"):
    log, root = open(".git/opened.tsv", "a", buffering=1), os.getcwd() + os.sep  # noqa: SIM115

    def note_what_a_stage_opens(event, arguments):
        if event == "open" and arguments[1] and isinstance(arguments[0], str | os.PathLike):
            path = os.path.abspath(arguments[0])
            if path.startswith(root):
                print(sys.orig_argv[-1], path.removeprefix(root), sep="\t", file=log)

    sys.addaudithook(note_what_a_stage_opens)
