"""Real projects, made once and copied for each test that changes one."""

import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.projects import SMALL_SETTINGS, Project, nmtflow


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def isolated_tools(tmp_path_factory):
    home = tmp_path_factory.mktemp("tools")
    with pytest.MonkeyPatch.context() as patch:
        inherited = ("MLFLOW_", "PREFECT_", "DVC_", "PYTHONUNBUFFERED", "NMTFLOW_DEVICE")
        for name in [name for name in os.environ if name.startswith(inherited)]:
            patch.delenv(name)
        for name in ("PREFECT_HOME", "DVC_GLOBAL_CONFIG_DIR", "DVC_SITE_CACHE_DIR"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def finished(shared_folder, isolated_tools):
    """A small project after `nmtflow run`. Read it, but do not change it."""
    project, log = Project(shared_folder / "finished" / "demo"), shared_folder / "finished.log"
    with FileLock(shared_folder / "finished.lock"):
        if not log.exists():
            nmtflow("init", project.root, *(f"--set={setting}" for setting in SMALL_SETTINGS))
            log.write_text(project.nmtflow("run").stderr)
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy_to(tmp_path / "demo")


@pytest.fixture(autouse=True)
def messages_reach_caplog():
    """The command line takes the package's logger for itself; give it back after each test."""
    import logging

    yield
    logger = logging.getLogger("pipeline")
    logger.handlers, logger.propagate = [], True
