"""Tools' caches, which the workspaces of a repository share.

They start as a mirror of the user's own: the same folders, with a link in place of each large file.
So nothing is downloaded again, a tool can add to them, and no write reaches the originals.
"""

import os

from .files import clear, content_of, make_folder, make_link, moved, names_in, parent_of, paths_in, write
from .policy import Policy

IN_HOME = """
    .cache Library/Caches .npm .node-gyp .yarn .bun .pnpm-store .local/share/pnpm Library/pnpm .local/share/uv
    .cargo go .config/go .m2 .gradle .ivy2 .nuget .dotnet .julia .ccache .conan2 .triton .nv .keras
    .matplotlib .config/matplotlib nltk_data scikit_learn_data tensorflow_datasets
"""
_MOVED_BY = """
    XDG_CACHE_HOME HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_DATASETS_CACHE TRANSFORMERS_CACHE TORCH_HOME
    SENTENCE_TRANSFORMERS_HOME CARGO_HOME GOPATH GOMODCACHE GRADLE_USER_HOME MPLCONFIGDIR NLTK_DATA
"""
_MOVED_AND_EMPTY = """
    PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR npm_config_cache NPM_CONFIG_CACHE YARN_CACHE_FOLDER GOCACHE
    CCACHE_DIR SCCACHE_DIR TRITON_CACHE_DIR TORCHINDUCTOR_CACHE_DIR CUDA_CACHE_PATH
    PRE_COMMIT_HOME
"""
_START_EMPTY = """
    pip uv pypoetry pdm hatch pre-commit prek pevo go-build yarn Yarn pnpm store deno ccache sccache bazel zig
    _cacache _logs _npx caches daemon ComputeCache thumbnails
"""
"""Entries of a cache that hold very many small files, which their tools make again."""
_CHANGED_IN_PLACE = (".lock", ".db", ".sqlite", ".sqlite3", ".global-cache", ".properties")
_LARGEST_COPY, _LARGEST_DATABASE = 4096, 50_000_000
_MOST_ENTRIES = 20_000
"""For each entry of a cache. The folders that lie beyond are linked whole."""


class Caches:
    def __init__(self, folder: str, home: str, policy: Policy) -> None:
        self.folder, self._policy = folder, policy
        self.variables = {}  # type: dict[str, str]
        """Those that lead tools here."""
        self._sources = {f"{folder}/{name}": f"{home}/{name}" for name in IN_HOME.split()}
        for name in (*_MOVED_BY.split(), *_MOVED_AND_EMPTY.split()):
            path = os.environ.get(name, "")
            if path.startswith("/") and not policy.may_write(os.path.realpath(path)):
                self.variables[name] = f"{folder}/{name}"
                if name in _MOVED_BY.split():
                    self._sources[f"{folder}/{name}"] = path
        self.record = f"{folder}/overwritten"
        """Lists the copies that commands write over, each with a zero byte after it."""
        self.overwritten = set(os.fsdecode(content_of(self.record)).split("\0")[:-1])

    def update(self, stamp: str) -> None:
        """Bring the mirror up to date, and undo what an earlier command did to the user's files in it."""
        if content_of(f"{self.folder}/stamp") != self._state(stamp):
            self._mirror_all(stamp)
        for copy in self.overwritten:
            if self.is_copy(copy) and content_of(copy) != content_of(self.original_of(copy)):
                self._restore(parent_of(copy))

    def _restore(self, folder: str) -> None:
        """All the user's files in it, since one may vouch for another. Commands may be reading them."""
        if os.path.realpath(folder) != folder or not os.path.isdir(folder):
            return
        for source in paths_in(os.path.realpath(self.original_of(folder))):
            mirror = f"{folder}/{os.path.basename(source)}"
            is_file = os.path.isfile(source) and not os.path.isdir(mirror)
            if is_file and self._policy.may_read(source) and not source.endswith(_CHANGED_IN_PLACE):
                _mirror_file(source, f"{mirror}.{os.getpid()}")
                os.replace(f"{mirror}.{os.getpid()}", mirror)

    def original_of(self, path: str) -> str:
        """The user's own path for one in the mirror, or else nothing."""
        return moved(path, self._sources)

    def is_copy(self, path: str) -> bool:
        """Whether it stands for a file of the user's, other than a tool's lock, mark or database."""
        original = self.original_of(path)
        if original.endswith(_CHANGED_IN_PLACE) or not os.path.isfile(original):
            return False
        return 0 < os.path.getsize(original) <= _LARGEST_COPY

    def _state(self, stamp: str) -> bytes:
        """It also changes if a command removes a tool's cache."""
        return ascii([stamp, sorted(names_in(f"{self.folder}/.cache"))]).encode()

    def _mirror_all(self, stamp: str) -> None:
        import fcntl

        lock = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if content_of(f"{self.folder}/stamp") != self._state(stamp):
            for mirror, source in self._sources.items():
                _mirror_cache(os.path.realpath(source), mirror, self._policy)
            write(f"{self.folder}/stamp", self._state(stamp))
        os.close(lock)


def _mirror_cache(source: str, mirror: str, policy: Policy) -> None:
    os.makedirs(mirror, exist_ok=True)
    for name in names_in(source):
        if name not in _START_EMPTY.split() or policy.may_write(f"{source}/{name}"):
            _mirror(f"{source}/{name}", f"{mirror}/{name}", policy)
        elif os.path.islink(f"{mirror}/{name}"):
            clear(f"{mirror}/{name}")


def _mirror(source: str, mirror: str, policy: Policy) -> None:
    """The nearest entries first."""
    entries = [(os.path.realpath(source), mirror)]
    for source, mirror in entries:
        try:
            if not policy.may_read(source):
                clear(mirror)
            elif policy.may_write(source):
                make_link(mirror, source)
            elif not os.path.isdir(source) or os.path.islink(source):
                _mirror_file(source, mirror)
            elif len(entries) < _MOST_ENTRIES and not _is_finished(source):
                make_folder(mirror)
                entries += [(f"{source}/{name}", f"{mirror}/{name}") for name in names_in(source)]
                _drop_dead_links(mirror)
            elif not os.path.lexists(mirror):
                os.symlink(source, mirror)
        except OSError:  # Its tool has just removed it, or it is another user's. A cache may lack things.
            pass


def _mirror_file(source: str, mirror: str) -> None:
    theirs = os.lstat(source)
    if os.path.lexists(mirror) and os.lstat(mirror).st_mtime >= theirs.st_mtime:
        return
    largest = _LARGEST_DATABASE if source.endswith(_CHANGED_IN_PLACE) else _LARGEST_COPY
    if theirs.st_size > largest or os.path.islink(source) or not os.path.isfile(source):
        make_link(mirror, source)
        return
    clear(mirror)
    write(mirror, content_of(source))
    os.chmod(mirror, theirs.st_mode)


def _is_finished(folder: str) -> bool:
    """Whether it is an unpacked package or program, to which no tool adds. Go makes those read-only."""
    marks = (".cargo-ok", "INSTALLATION_COMPLETE", "bin/python3")
    is_marked = any(os.path.exists(f"{folder}/{mark}") for mark in marks)
    return is_marked or not os.stat(folder).st_mode & 0o200


def _drop_dead_links(mirror: str) -> None:
    """What the user has deleted must look missing, so that its tool fetches it again."""
    for entry in os.scandir(mirror):
        if entry.is_symlink() and not os.path.exists(entry.path):
            os.unlink(entry.path)
