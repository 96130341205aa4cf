"""The `pevo` command. Handlers are imported on use, so commands that only read never load Prefect."""

import importlib
import io
import os
import sqlite3
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NoReturn

from prefect_evo.cli.parser import build_parser
from prefect_evo.errors import Interrupted, NotAgreed, PevoError, WorkspaceLost
from prefect_evo.text import logged

_STORED = "What had finished is stored."


def console() -> NoReturn:
    if os.name != "posix":
        sys.exit("Error: pevo needs a POSIX system.\nFix: on Windows, run it inside WSL.")
    code = main()
    if "prefect" in sys.modules:
        # On exit Prefect retries each undelivered event for seconds: hours in all, if its server is gone.
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)


def _run(arguments: Namespace) -> Any:
    module, _, function = arguments.handler.partition(":")
    handler = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    try:
        return handler(arguments)
    except NotAgreed:
        if not importlib.import_module(f"{__name__}.sharing").asks_to_agree(arguments):
            raise
    return handler(arguments)


def _leave_git_hook() -> None:
    """A git hook's variables would lead each git that we start to one repository, even in a submodule."""
    if os.path.exists(".git"):  # noqa: PTH110 - a hook starts at the root.
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"):
            os.environ.pop(name, None)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    words = sys.argv[1:] if argv is None else argv
    arguments = build_parser(next(iter(words), "")).parse_args(words)
    _leave_git_hook()
    try:
        if arguments.users_only and "PEVO_WORKTREE" in os.environ:
            fix = "edit the files; pevo try checks them."
            raise PevoError("The loop's own agents cannot use this command.", fix)
        if getattr(arguments, "with_token", False):
            importlib.import_module("prefect_evo.repo.token").read_token()
        code = _run(arguments)
        sys.stdout.flush()
        importlib.import_module(f"{__name__}.next_step").name_next_step(arguments)
        return int(code or 0)
    except (KeyboardInterrupt, Interrupted):
        print(f"Interrupted. {_STORED} The same command carries on from there.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except PevoError as error:
        problem = error.for_study(getattr(arguments, "study", None))
    except WorkspaceLost as error:
        problem = PevoError(f"The workspace {error} was deleted while in use.", "run the command again.")
    except (OSError, sqlite3.Error) as error:
        problem = PevoError(
            f"A file could not be read or written: {error}. {_STORED}",
            "check the free space and the permissions of the repository and the cache, then run it again.",
        )
    print(f"Error: {logged(str(problem))}", file=sys.stderr)
    return 1
