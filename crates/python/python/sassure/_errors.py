"""Exceptions and warnings. They survive pickling, so they cross between processes with their fields."""

import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from ._json import Json, Triple, triple

#: The command's options that are keyword arguments here.
_OPTION = re.compile(r"--(isa|kernel|unroll|live-out|assume|invariant)\b")


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One mistake. `file`, `line` and `excerpt` are there if it lies in a text."""

    kind: str
    message: str
    help: str | None
    file: str | None
    line: int | None
    excerpt: str | None


@dataclass(frozen=True, slots=True)
class SourceLine:
    """A line of the source that a kernel was compiled from."""

    file: str
    line: int


@dataclass(frozen=True, slots=True)
class Site:
    """A thread at an instruction."""

    block: Triple
    thread: Triple
    #: Bytes into the kernel's code, or in PTX the instruction's index.
    offset: int
    text: str
    #: The line that it came from, if the file says, and then each call that this was inlined at.
    source: tuple[SourceLine, ...]


class Error(Exception):
    """A call could not do its work. The fields are those of the first mistake, and `str` shows them all."""

    #: Such as `malformed`, `not_found`, `usage`, `limit` or `unsupported`.
    kind: str = "usage"
    message: str = ""
    help: str | None = None
    file: str | None = None
    line: int | None = None
    diagnostics: tuple[Diagnostic, ...] = ()

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.message = text


class UsageError(Error, ValueError):
    """The input or the request is wrong, or past a limit."""


class NotFoundError(Error, LookupError):
    """No ISA, kernel, variable or instruction has the name that was given."""

    kind = "not_found"


class FileError(Error, OSError):
    """A file cannot be read or written, or the host lacks memory."""

    kind = "io"


class ToolError(Error):
    """z3 is missing or has failed."""

    kind = "tool"


class UnsupportedError(Error):
    """The input is right, but needs something that sassure does not model."""

    kind = "unsupported"
    #: In a launch, the thread that first needed it.
    site: Site | None = None


class KernelFault(Error):
    """A kernel made a mistake.

    `kind` is `out_of_bounds`, `misaligned`, `trap`, `step_limit` or `deadlock`, and from the sanitizer also
    `race`, `uninitialized` or `barrier_divergence`. `file` and `line` are of the kernel's source.
    """

    kernel: str
    block: Triple
    thread: Triple
    site: Site
    #: The second thread, in a fault that takes two.
    other: Site | None
    #: What the kernel had printed.
    output: str


class SassureWarning(UserWarning):
    """Something was assumed, or was not checked."""


_CLASSES: dict[str, type[Error]] = {
    "io": FileError,
    "not_found": NotFoundError,
    "tool": ToolError,
    "unsupported": UnsupportedError,
}


def from_native(text: str, diagnostics: str) -> Error:
    """The exception for an error of the library. The native module calls this."""
    found = tuple(Diagnostic(**fields) for fields in json.loads(in_python_terms(diagnostics)))
    first = found[0]
    error = _CLASSES.get(first.kind, UsageError)(in_python_terms(text).removeprefix("error: ").rstrip())
    error.kind = first.kind
    error.message = first.message
    error.help = first.help
    error.file = first.file
    error.line = first.line
    error.diagnostics = found
    return error


def in_python_terms(text: str) -> str:
    """The library's messages name the command's options, where Python has keyword arguments."""
    text = text.replace("--raw --isa ISA", "`raw=True` and `isa`")
    return _OPTION.sub(lambda option: f"`{option[1].replace('-', '_')}`", text)


def read_source(instruction: Json) -> tuple[SourceLine, ...]:
    if "file" not in instruction:
        return ()
    lines = [instruction, *instruction.get("inlined_at", [])]
    return tuple(SourceLine(line["file"], line["line"]) for line in lines)


def read_site(site: Json) -> Site:
    return Site(
        block=triple(site["block"]),
        thread=triple(site["thread"]),
        offset=site["offset"],
        text=site["text"],
        source=read_source(site),
    )


def warn_of(messages: Iterable[str]) -> None:
    """Warns at the line that called this function's caller."""
    for message in messages:
        warnings.warn(message, SassureWarning, stacklevel=3)
