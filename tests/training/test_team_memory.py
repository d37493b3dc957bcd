import sys

import torch

from tests.support.models import first_plan, gradients_of, reversal_dataset, small_trainer
from tests.support.projects import run

ONE_RANK_SHORT_OF_MEMORY = """
import pathlib, sys, torch
from pipeline.training.parallel.team import join_team
from tests.support.models import *

with join_team(torch.device("cpu")) as team:
    folder = pathlib.Path(sys.argv[1], str(team.rank))
    trainer, _ = small_trainer(folder, team=team, dropout=0)
    plan = first_plan(reversal_dataset(folder))
    for room in (30, 1):
        if team.rank == 1:
            limit_memory(trainer.model, room)
        torch.save(gradients_of(trainer, plan), folder / f"room-{room}.pt")
"""


def test_a_rank_short_of_memory_retries_alone_and_one_without_any_stops_the_team(tmp_path, request):
    script = tmp_path / "script.py"
    script.write_text(ONE_RANK_SHORT_OF_MEMORY)
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    environment = {"PYTHONPATH": str(request.config.rootpath)}
    done = run(
        *torchrun,
        "--local-addr=127.0.0.1",
        script,
        tmp_path,
        env=environment,
        status=1,
        timeout=300,
    )
    assert "One sentence does not fit" in done.stderr
    assert not list(tmp_path.glob("*/room-1.pt"))
    alone = gradients_of(
        small_trainer(tmp_path, dropout=0)[0], first_plan(reversal_dataset(tmp_path))
    )
    for rank in "01":
        torch.testing.assert_close(torch.load(tmp_path / rank / "room-30.pt"), alone)
