"""The launcher, whose arguments are `Options`, then `--` and a command."""

import os
import sys

from . import installs, trial
from .caches import Caches
from .home import StandIn
from .policy import Options, Policy, policy_for, safe_settings, users_home
from .strays import Strays
from .watch import Watch

BUBBLEWRAP = "bubblewrap"
"""The way of a launcher that is isolated before it starts."""
MOUNTS = "mounts"
FAILED = "pevo: the command could not be isolated"
_IGNORED_BY_PYTHON = (13, 25)
"""SIGPIPE and SIGXFSZ. A command would inherit that."""
_SENT_TO_GROUPS = (1, 2, 15)
"""SIGHUP, SIGINT and SIGTERM. A script may send one to its whole group, and outlive it."""


def main(words: "list[str]") -> None:
    options, command = Options(words[: words.index("--")]), words[words.index("--") + 1 :]
    if options.one("try"):
        trial.main(options.one("try"))
        return
    try:
        way, settings = options.one("way"), safe_settings()
        policy = policy_for(options, shares_machine=way != BUBBLEWRAP)
        report = os.open(options.one("report") or os.devnull, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        if way != BUBBLEWRAP:
            trial.enter(way, policy)
        # From here on we write where earlier commands did, so it matters that their links lead nowhere.
        caches = Caches(options.paths("caches")[0], users_home(), policy)
        home = _move_in(options, policy, settings, caches)
        if way == MOUNTS:
            from . import mounts

            mounts.finish(home.mounts if home else {})
    except OSError as error:
        sys.exit(f"{FAILED}: {error}")
    if options.one("report") and hasattr(os, "posix_spawnp"):
        _run_watched(
            command, Strays(policy, home, caches, is_installing=bool(options.one("installs"))), report
        )
    _set_signals(_IGNORED_BY_PYTHON, "SIG_DFL")
    os.execvp(command[0], command)


def _move_in(
    options: Options, policy: Policy, settings: "dict[str, bytes]", caches: Caches
) -> "StandIn | None":
    """Set the variables that lead tools to what they may write. None if that is the user's home itself."""
    folder, real = options.paths("folder")[0], users_home()
    installed, is_installing = f"{folder}/installed", bool(options.one("installs"))
    unwanted = [*options.all("withhold"), *installs.shared_builds()]
    if _names_a_hidden_path("SSH_AUTH_SOCK", policy):
        unwanted.append("SSH_AUTH_SOCK")
    if not options.one("ctype"):  # Python sets it for itself where the locale is C.
        unwanted.append("LC_CTYPE")
    for name in unwanted:
        os.environ.pop(name, None)
    os.environ["TMPDIR"] = options.one("temp")
    if _names_a_hidden_path("XDG_RUNTIME_DIR", policy):
        os.environ["XDG_RUNTIME_DIR"] = options.one("temp")
    if is_installing:
        installs.prepare(installed)
        os.environ.update(installs.for_installers(installed))
    caches.update(options.one("stamp"))
    os.environ.update(caches.variables)
    home = None
    if not policy.may_write(real):
        can_mount = options.one("way") == MOUNTS
        home = StandIn(options.paths("home")[0], real, caches.folder, policy, can_mount=can_mount)
        home.furnish(settings, options.one("stamp"))
        os.environ.update(home.variables())
    os.environ.update(installs.for_use(installed, dict(os.environ), is_installing=is_installing))
    return home


def _names_a_hidden_path(variable: str, policy: Policy) -> bool:
    return not policy.may_read(os.path.realpath(os.environ.get(variable, "/")))


def _run_watched(command: "list[str]", strays: Strays, report: int) -> None:
    """Run it, report, and end as it did. Returns at once if nothing can be watched here.

    The report has the number of calls, then a kind and a path for each stray write. Zero bytes part them.
    """
    try:
        watch = Watch()
    except OSError:
        return
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=_IGNORED_BY_PYTHON)
    _set_signals(_SENT_TO_GROUPS, "SIG_IGN")
    watch.serve(child, strays.allows)
    status = os.waitpid(child, 0)[1]
    found = [word for (kind, _), path in strays.found.items() for word in (kind, path)]
    os.write(report, os.fsencode("\0".join([str(watch.calls), *found])))
    if os.WIFSIGNALED(status):
        _set_signals((os.WTERMSIG(status),), "SIG_DFL")
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _set_signals(numbers: "tuple[int, ...]", action: str) -> None:
    signal = __import__("_signal")  # The module `signal` takes as long to import as Python to start.
    for number in set(numbers) - {signal.SIGKILL}:
        signal.signal(number, getattr(signal, action))
