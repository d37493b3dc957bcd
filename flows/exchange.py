"""How a worker takes in a revision with its data, and gives back results. It discards nothing."""

from collections.abc import Iterable
from pathlib import Path

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from flows import FlowError
from flows.dvc import run_dvc
from flows.git import Git

# What a run rewrites, and so what one that was stopped leaves changed.
RUN_FILES = ("params.yaml", "dvc.lock", "hub.lock")
DATA_FILE = "data.dvc"


@task(name="checkout", cache_policy=NO_CACHE)
def check_out(project: Path, revision: str | None, fetch: bool) -> None:
    git, log = Git(project), get_run_logger()
    remote = git.require_remote() if fetch else git.remote()
    if fetch:
        git("fetch", "--tags", "--force", remote)
    if not (revision := revision or git.branch() or _default_branch(git, remote)):
        raise FlowError("The worker's copy is on no branch. Name a revision.")
    branch = git.commit_of(f"refs/remotes/{remote}/{revision}") if fetch else ""
    if not (commit := branch or git.commit_of(revision)):
        raise FlowError(f"The worker finds no revision {revision!r}. Push it first.")
    if others := sorted(set(git.changed_files()) - set(RUN_FILES)):
        raise FlowError(
            f"The worker's copy, {project}, has changes in {', '.join(others)}. Commit and push "
            "them there, or undo them."
        )
    git("add", "--", *_existing(project, RUN_FILES))
    if changed := git.changed_files():
        git(*git.identity(), "stash", "push", "--message", "Left by an earlier run")
        log.warning("Changes to %s are kept in the worker's `git stash`.", ", ".join(changed))
    for name in ("HEAD", f"refs/heads/{revision}"):
        if git.commit_of(name) and git.ask("rev-list", "-1", name, "--not", "--remotes") and fetch:
            log.warning("Commits that were never pushed are kept on %s.", _keep(git, name))
    git("checkout", *(["-B", revision] if branch else ["--detach"]), commit, "--")
    log.info("At %s (%s).", revision, commit[:8])


@task(name="pull", cache_policy=NO_CACHE)
def pull_data(project: Path) -> None:
    """Results that cannot be had are made again; but without the data there is nothing to do."""
    _dvc(project, "pull", *_existing(project, [DATA_FILE]))
    try:
        _dvc(project, "pull", "--allow-missing")
    except FlowError as error:
        get_run_logger().warning("Earlier results will be made again. %s", error)


@task(name="push", cache_policy=NO_CACHE)
def push_results(project: Path, message: str) -> None:
    git, log = Git(project), get_run_logger()
    files, remote = _existing(project, [*RUN_FILES, DATA_FILE]), git.require_remote()
    git("add", "--", *files)
    if git("diff", "--cached", "--name-only", "--", *files):
        git(*git.identity(), "commit", "--message", message, "--", *files)
    try:
        _dvc(project, "push")  # first, so that no commit is out before what it points to
        if not git.ask("rev-list", "-1", "HEAD", "--not", "--remotes"):
            log.info("Nothing changed, so there is nothing to push.")
        elif (branch := git.branch()) and git.ask("push", "--porcelain", remote, f"HEAD:{branch}"):
            log.info("The results are on %s. To get them: git pull && dvc pull", branch)
        else:  # the branch has moved on or is protected, or the revision was no branch
            git("push", remote, kept := _keep(git, "HEAD"))
            log.warning(
                "The results are on a branch of their own. To get them: "
                f"git fetch && git switch {kept} && dvc pull"
            )
    except FlowError as error:
        raise FlowError(
            f"The run finished, but was not pushed. {error} Nothing is lost: the worker has the "
            f"results, on {_keep(git, 'HEAD')}. The same run again pushes them, without training."
        ) from None


def _keep(git: Git, revision: str) -> str:
    name = f"nmtflow/{git.commit_of(revision)[:8]}"
    git("update-ref", f"refs/heads/{name}", revision)
    return name


def _default_branch(git: Git, remote: str) -> str:
    return git.ask("symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD").partition("/")[2]


def _existing(project: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if (project / name).exists()]


def _dvc(project: Path, *arguments: str) -> None:
    lines: list[str] = []
    if run_dvc(project, arguments, lines.append):
        raise FlowError(f"`dvc {arguments[0]}` failed: {' '.join(lines[-5:])}")
