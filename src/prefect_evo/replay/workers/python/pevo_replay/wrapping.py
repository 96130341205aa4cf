"""Wrapping the public functions and methods of the editable code, as it is imported."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .project import Project, exports, is_public

_SPECIAL = """
    init new call len bool iter next reversed contains getitem setitem delitem str repr bytes format int float
    index round abs neg pos invert eq ne lt le gt ge copy enter
"""
_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
SPECIAL_METHODS = {f"__{name}__" for name in _SPECIAL.split()}
SPECIAL_METHODS |= {f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")}

Handler = Callable[..., Any]
"""Takes what to `do`, the member's name, the original, the wrapper, and the call's arguments and options."""


class _Wrapper:
    """It passes for its function, even with code that reads `__code__`, as a parser generator does."""

    __slots__ = ("__dict__", "__weakref__", "_pevo_call", "_pevo_original")

    def __init__(self, call: Callable[..., Any], original: Any) -> None:
        self._pevo_call, self._pevo_original = call, original
        functools.update_wrapper(self, original)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self._pevo_call(self._pevo_original, self, args, options)

    def __get__(self, instance: object, owner: object = None) -> Any:
        if instance is None or not hasattr(type(self._pevo_original), "__get__"):
            return self
        return MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pevo_original, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._pevo_original)

    def __repr__(self) -> str:
        return repr(self._pevo_original)

    def __reduce__(self) -> str:
        return str(self._pevo_original.__qualname__)


class Wrapping:
    def __init__(self, project: Project, handle: Handler, is_in_a_call: Callable[[], bool]) -> None:
        self._project, self._handle, self._is_in_a_call = project, handle, is_in_a_call
        self.modules: list[str] = []
        self.lazy: list[str] = []
        self.names: dict[int, tuple[object, list[str]]] = {}
        """The shortest public path to each function, class and constant, by its id."""
        self._wrappers: dict[int, Any] = {}
        self._classes: set[type] = set()
        self._new: list[ModuleType] = []
        self._importing = 0

    def install(self) -> None:
        for loader in (SourceFileLoader, ExtensionFileLoader):
            setattr(loader, "exec_module", self._watching(loader.exec_module))  # noqa: B010

    def _watching(self, execute: Any) -> Any:
        def exec_module(loader: Any, module: ModuleType) -> None:
            if not self._project.path_of(loader.path):
                execute(loader, module)
                return
            self._importing += 1
            try:
                execute(loader, module)
                self._new.append(module)
            finally:
                self._importing -= 1
            # Only once the outermost import has ended, so that decorators and tables get the originals.
            if not self._importing:
                self._wrap_new_modules()

        return exec_module

    def _wrap_new_modules(self) -> None:
        new, self._new = self._new, []
        (self.lazy if self._is_in_a_call() else self.modules).extend(module.__name__ for module in new)
        for module in new:
            for name, value in exports(module):
                self._note(value, [module.__name__, name])
        for module in new:
            for name, value in list(vars(module).items()):
                if id(value) in self._wrappers:
                    vars(module)[name] = self._wrappers[id(value)]
                elif issubclass(type(value), type) and self._project.owns(value):
                    self._wrap_class(value)

    def _note(self, value: Any, path: list[str]) -> None:
        is_constant = self._project.made(value)
        if not (is_constant or (callable(value) and self._project.owns(value))):
            return
        self._name(value, path)
        if isinstance(value, type):
            for name, member in vars(value).items():
                is_ours = self._project.made(member) or isinstance(member, type)
                if is_public(name) and is_ours:
                    self._name(member, [*path, name])
        elif not is_constant and type(value) is not _Wrapper:
            if id(value) not in self._wrappers:
                self._wrappers[id(value)] = self._wrapper("call", "", value)
            self._name(self._wrappers[id(value)], path)

    def _name(self, value: object, path: list[str]) -> None:
        _, known = self.names.get(id(value), (None, None))
        if known is None or len(".".join(path)) < len(".".join(known)):
            self.names[id(value)] = value, path

    def _wrap_class(self, kind: type) -> None:
        if kind in self._classes or issubclass(kind, type):
            return
        self._classes.add(kind)
        is_enum = "enum" in sys.modules and issubclass(kind, sys.modules["enum"].Enum)
        for name, member in list(vars(kind).items()):
            if is_public(name) or (name in SPECIAL_METHODS and not is_enum):
                wrapped = self._wrapped_member(name, member)
                try:
                    if wrapped is not None:
                        type.__setattr__(kind, name, wrapped)
                except TypeError:  # It is written in C.
                    return

    def _wrapped_member(self, name: str, member: Any) -> Any:
        kind = type(member)
        if kind is FunctionType or kind.__name__ == "_lru_cache_wrapper":
            return self._wrapper("init" if name == "__init__" else "method", name, member)
        if kind is staticmethod and name == "__new__":
            return staticmethod(self._wrapper("new", "", member.__func__))
        if kind is staticmethod:  # As a class method, it learns on which class it was called.
            static = functools.wraps(member.__func__)(lambda _, *args, **more: member.__func__(*args, **more))
            return classmethod(self._wrapper("method", name, static))
        if kind is classmethod and type(member.__func__) is FunctionType:
            return classmethod(self._wrapper("method", name, member.__func__))
        if kind is property and member.fget:
            getter = member.getter(self._wrapper("get", name, member.fget))
            return getter.setter(self._wrapper("set", name, member.fset)) if member.fset else getter
        return None

    def _wrapper(self, do: str, member: str, original: Any) -> Any:
        return _Wrapper(functools.partial(self._handle, do, member), original)
