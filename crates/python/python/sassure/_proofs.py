"""Proofs: that one program may replace another, that a cubin does what its PTX says, and theorems."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from . import _native
from ._errors import in_python_terms
from ._input import Source, StrPath, file_path, is_text, make_input, texts
from ._json import Json, Triple, triple
from ._z3 import offer_z3

Status: TypeAlias = Literal["proved", "refuted", "undecided"]


@dataclass(frozen=True, slots=True)
class Step:
    """One instruction of a counterexample's trace."""

    offset: int
    text: str
    #: True if its guard held.
    is_active: bool
    #: The value of each register or address that it writes.
    writes: Mapping[str, int]
    #: True if the wrong result comes from here.
    is_first_difference: bool


@dataclass(frozen=True, slots=True)
class Witness:
    """A launch in which two kernels differ."""

    grid: Triple
    block: Triple
    #: As `sassure run --arg` takes them.
    arguments: tuple[str, ...]
    #: For each kernel, a shell command that makes the launch with all its memory.
    commands: tuple[str, str]


@dataclass(frozen=True, slots=True)
class Counterexample:
    """A start from which two programs differ. Each pair has the first program's and the second's."""

    #: A register, a word such as `global[0x10]`, or `ending`.
    location: str
    #: What each has there, in hexadecimal, or how each ends.
    values: tuple[str, str]
    block: Triple
    thread: Triple
    #: For listings, each location that matters, with its one value or with its value in each lane.
    start: Mapping[str, int | tuple[int, ...]] | None
    #: For kernels, the launch.
    launch: Witness | None
    traces: tuple[tuple[Step, ...], tuple[Step, ...]] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Comparison:
    """What came of comparing two programs. It is true only if it is proved."""

    #: `None` if they were compared as listings.
    kernel: str | None
    status: Status
    #: What is proved, where they differ, or why neither is known.
    message: str
    assumptions: tuple[str, ...]
    #: If it is undecided only for longer loops, how many rounds they agree for.
    bounded: int | None
    counterexample: Counterexample | None
    seconds: float

    def __bool__(self) -> bool:
        return self.status == "proved"


@dataclass(frozen=True, slots=True)
class Proof:
    """What came of one theorem. It is true only if it is proved."""

    theorem: str
    isa: str
    status: Status
    #: Why it is not proved.
    message: str | None
    #: The inferred parts of the spec that the proof leans on.
    assumptions: tuple[str, ...]
    #: The theorem's parameters and starting values.
    counterexample: Mapping[str, str] | None
    #: Its code with those parameters, and then how its registers end.
    trace: tuple[str, ...]
    seconds: float

    def __bool__(self) -> bool:
        return self.status == "proved"


def equiv(
    first: Source,
    second: Source,
    *,
    isa: str | None = None,
    second_isa: str | None = None,
    kernel: str | None = None,
    live_out: str | Iterable[str] = (),
    assume: str | Iterable[str] = (),
    invariant: str | Iterable[str] = (),
    unroll: int = 8,
    timeout: float = 60,
    threads: int | None = None,
    spec: StrPath | None = None,
) -> Comparison:
    """Proves that the second listing or kernel does the same in every run in which the first is defined.

    `live_out` has the registers and memories that must agree, and `assume` has conditions such as `R2 < 32`.
    `invariant` says what holds at the head of a loop of the second program, as in `0x120: R4 < 32`.
    `timeout` is in seconds for the whole answer. `isa` is of both programs, unless `second_isa` is given.
    """
    offer_z3()
    options = _comparison_options(assume, invariant, unroll, timeout, threads)
    old = make_input(first, isa, kernel, spec)
    new = make_input(second, second_isa or isa, kernel, spec)
    return _read_comparison(json.loads(_native.equiv(old, new, texts(live_out), options)))


def validate(
    ptx: Source,
    sass: Source,
    *,
    isa: str | None = None,
    kernel: str | None = None,
    assume: str | Iterable[str] = (),
    invariant: str | Iterable[str] = (),
    unroll: int = 8,
    timeout: float = 60,
    threads: int | None = None,
    spec: StrPath | None = None,
) -> list[Comparison]:
    """Proves, for each kernel of the PTX or the one that is named, that `sass` does what the PTX says."""
    offer_z3()
    options = _comparison_options(assume, invariant, unroll, timeout, threads)
    reports = _native.validate(
        make_input(ptx, None, kernel, spec), make_input(sass, isa, kernel, spec), options
    )
    return [_read_comparison(report) for report in json.loads(reports)]


def prove(
    theorems: StrPath,
    *,
    isa: str | None = None,
    timeout: float = 60,
    threads: int | None = None,
    spec: StrPath | None = None,
) -> list[Proof]:
    """Decides each theorem of a `.isa` file or a text. `isa` is for those outside any `extend isa` block."""
    offer_z3()
    effort = {"timeout": timeout, "threads": threads}
    if isinstance(theorems, str) and is_text(theorems):
        proofs = _native.prove("<text>", theorems, isa, spec, effort)
    else:
        proofs = _native.prove(file_path(theorems), None, isa, spec, effort)
    return [_read_proof(proof) for proof in json.loads(proofs)]


def _comparison_options(
    assume: str | Iterable[str],
    invariant: str | Iterable[str],
    unroll: int,
    timeout: float,
    threads: int | None,
) -> Json:
    effort = {"timeout": timeout, "threads": threads}
    return {"assume": texts(assume), "invariants": texts(invariant), "unroll": unroll, "effort": effort}


def _read_comparison(report: Json) -> Comparison:
    return Comparison(
        kernel=report["kernel"],
        status=report["status"],
        message=in_python_terms(report["message"]),
        assumptions=tuple(report["assumptions"]),
        bounded=report["bounded"],
        counterexample=None if report["counterexample"] is None else _read_counterexample(report),
        seconds=report["seconds"],
    )


def _read_counterexample(report: Json) -> Counterexample:
    found = report["counterexample"]
    start = None
    launch = None
    if report["kernel"] is None:
        start = {name: _read_lanes(value) for name, value in found.items()}
    else:
        commands = (found["run_a"], found["run"])
        launch = Witness(triple(found["grid"]), triple(found["block"]), tuple(found["arguments"]), commands)
    difference = report["difference"]
    first, second = (tuple(map(_read_step, report["trace"][side])) for side in "ab")
    return Counterexample(
        location=difference["location"],
        values=(difference["a"], difference["b"]),
        block=triple(difference["block"]),
        thread=triple(difference["thread"]),
        start=start,
        launch=launch,
        traces=(first, second),
    )


def _read_lanes(value: str | list[str]) -> int | tuple[int, ...]:
    return int(value, 16) if isinstance(value, str) else tuple(int(lane, 16) for lane in value)


def _read_step(step: Json) -> Step:
    return Step(
        offset=step["offset"],
        text=step["text"],
        is_active=step["active"],
        writes={place: int(value, 16) for place, value in step["writes"].items()},
        is_first_difference=step["first_difference"],
    )


def _read_proof(proof: Json) -> Proof:
    return Proof(
        theorem=proof["subject"],
        isa=proof["isa"],
        status=proof["status"],
        message=proof.get("message"),
        assumptions=tuple(proof.get("assumptions", ())),
        counterexample=proof["counterexample"],
        trace=tuple(proof.get("trace", ())),
        seconds=proof["seconds"],
    )
