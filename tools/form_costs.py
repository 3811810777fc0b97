#!/usr/bin/env python3
"""Times the simulator on each of the forms that real libraries use most. The binary is $SASSURE.

Each form runs several times over in a loop, on registers of its own, in a whole warp and in a partial one.
An access runs with uniform, consecutive and scattered addresses. The table ranks forms by their worst cost
times their frequency. A cost is the median of several ratios, each to an FFMA that is timed just before,
since a shared host changes its speed from moment to moment. It needs a machine that is doing nothing else.
"""

import argparse
import collections
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SASSURE = os.environ.get("SASSURE", "sassure")
TABLE = Path(__file__).with_name("form_counts.tsv")
ISA = "sm_80"
MOST_USED = 200
# As many as there are predicates to spare.
COPIES = 6
# The registers of a copy: four for its addresses, and four for each other operand.
REGISTERS_PER_COPY = 24
FIRST_REGISTER = 8
FIRST_UNIFORM = 8
BYTES = 16384
PARTIAL_WARP = 19
# Which element each lane takes, from its number in R0.
PATTERNS = {
    "uniform": "MOV R4, RZ",
    "consecutive": "MOV R4, R0",
    "scattered": "IMAD R4, R0, 0x1a5, RZ; LOP3.LUT R4, R4, 0x3ff, RZ, 0xc0, !PT",
}
PRODUCTS = re.compile(r"[HID]MMA")
# These call the host.
UNTIMED = re.compile(r"CALL\.ABS")

NUMBER = re.compile(r"(?<![\w.])(0x[0-9a-f]+|\d[\d.]*(e[-+]\d+)?|\+?(INF|[QS]NAN))\b")
REGISTER = re.compile(r"\b(U?[RP]|B)(\d+|Z|T)\b")
ADDRESS = re.compile(r"(c\[0x[0-9a-f]+\])?\[([^\]]*)\]")


@dataclass(frozen=True)
class Form:
    uses: int
    example: str

    @property
    def mnemonic(self) -> str:
        return self.example.split()[0]

    @property
    def has_lane_addresses(self) -> bool:
        return any(re.match(r"R\d", inside) for _, inside in ADDRESS.findall(self.example))

    @property
    def element_bytes(self) -> int:
        sizes = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "F64": 8, "128": 16, "M88": 16}
        return next((sizes[part] for part in self.mnemonic.split(".") if part in sizes), 4)


def shape(text: str) -> str:
    """The mnemonic with its modifiers, and the kinds of its operands."""
    name, _, operands = text.partition(" ")
    operands = NUMBER.sub("I", REGISTER.sub(r"\1", operands))
    return name + " " + re.sub(r"\+-?I(?=\])|[-~!| ]", "", operands)


def count_forms(cubins: list[Path]) -> list[Form]:
    counts: collections.Counter[str] = collections.Counter()
    examples: dict[str, str] = {}
    for cubin in cubins:
        lines = subprocess.run([SASSURE, "disasm", cubin, "--json"], capture_output=True, text=True).stdout
        for line in lines.splitlines():
            if text := json.loads(line)["text"]:
                text = re.sub(r"^@\S+ |\.reuse", "", text)
                key = shape(text)
                counts[key] += 1
                # An example with more registers is less likely to be folded away.
                if key not in examples or text.count("RZ") < examples[key].count("RZ"):
                    examples[key] = text
    return [Form(uses, examples[key]) for key, uses in counts.most_common(MOST_USED)]


def copy_of(form: Form, copy: int) -> list[str]:
    """The form on the registers of one copy."""
    first = FIRST_REGISTER + REGISTERS_PER_COPY * copy
    label = f"after_{copy}"
    control = {
        "BRA": [f"BRA {label}", f"{label}:"],
        "BSSY": [f"BSSY B{copy}, {label}", f"{label}:"],
        "BSYNC": [f"BSYNC B{copy}"],
        "EXIT": ["@!P6 EXIT"],
        "CALL": [f"MOV R6, {label}", "CALL.REL.NOINC callee", f"{label}:"],
    }
    if stem := control.get(form.mnemonic.split(".")[0]):
        return stem

    def address(found: re.Match[str]) -> str:
        bank, inside = found.groups()
        if bank:
            return f"c[0x3][R{first + 2}]" if inside.startswith("R") else "c[0x3][0x10]"
        if ".64" in inside:
            return f"[R{first}.64]"
        if not re.match(r"R\d", inside):
            return f"[{16 * (copy + 1):#x}]"
        is_global = form.mnemonic.startswith("QSPC")
        return f"[R{first if is_global else first + 2}{'+UR6' if 'UR' in inside else ''}]"

    numbers = {
        "R": itertools.count(first + 4, 4),
        "UR": itertools.count(FIRST_UNIFORM + 8 * copy, 2),
        # The first predicate is mostly a result, and any other a source.
        "P": itertools.chain([copy], itertools.repeat(6)),
        "UP": itertools.chain([copy], itertools.repeat(6)),
    }

    def register(found: re.Match[str]) -> str:
        return found[0] if found[2] in "ZT" else f"{found[1]}{next(numbers[found[1]])}"

    pieces = re.split(r"((?:c\[0x[0-9a-f]+\])?\[[^\]]*\])", form.example)
    rewritten = (
        ADDRESS.sub(address, piece) if "[" in piece else REGISTER.sub(register, piece) for piece in pieces
    )
    return ["".join(rewritten)]


def listing(form: Form | None, pattern: str) -> str:
    """A kernel that takes a buffer and a count of rounds. With no form, its loop is empty."""
    size = form.element_bytes if form else 4
    end = FIRST_REGISTER + REGISTERS_PER_COPY * COPIES
    lines = [
        "S2R R0, SR_TID.X",
        "ULDC.64 UR4, c[0x0][0x118]",
        "MOV R1, c[0x0][0x168]",
        *PATTERNS[pattern].split("; "),
    ]
    lines += ["ISETP.GE.AND P6, PT, R0, RZ, PT", "UMOV UR6, URZ", "MOV R7, RZ", f"MOV R5, {size:#x}"]
    # These are ordinary numbers as halves, as singles and as the words of doubles.
    lines += [f"IADD3 R{number}, R0, {0x3FC03C00 + number:#x}, RZ" for number in range(FIRST_REGISTER, end)]
    for copy, first in enumerate(range(FIRST_REGISTER, end, REGISTERS_PER_COPY)):
        lines += [
            f"IMAD.WIDE R{first}, R4, R5, c[0x0][0x160]",
            f"IMAD R{first + 2}, R4, R5, RZ",
            f"BSSY B{copy}, round",
        ]
    lines.append("round:")
    for copy in range(COPIES if form else 0):
        lines += copy_of(form, copy) if form else []
    lines += ["IADD3 R1, R1, -0x1, RZ", "ISETP.NE.AND P6, PT, R1, RZ, PT", "@P6 BRA round"]
    # Every result is read in the end, so that none can be left out.
    lines += [
        "P2R R0, PR, RZ, 0x7f",
        *(f"IADD3 R0, R0, R{number}, RZ" for number in range(FIRST_REGISTER, end)),
    ]
    lines += ["MOV R2, c[0x0][0x160]", "MOV R3, c[0x0][0x164]", "STG.E [R2.64], R0", "EXIT"]
    lines += ["callee:", "RET.REL.NODEC R6 0x0"]
    head = [
        f".isa {ISA}",
        ".kernel loop",
        ".parameter 0x0, 8",
        ".parameter 0x8, 4",
        f".shared {BYTES}",
        f".local {BYTES}",
    ]
    code = [line if line.endswith(":") else f"{line} ;" for line in lines]
    return "\n".join([*head, *code, f".constant 3, {BYTES}", ""])


class Loop:
    """A kernel that can be timed again and again."""

    def __init__(self, text: str, threads: int, rounds: int) -> None:
        self.text = text
        self.threads = threads
        self.rounds = rounds
        # A run of these rounds is long enough to be compiled.
        self.first_rounds = min(rounds // 10, 2000)
        self.start = min(self.seconds(self.first_rounds) for _ in range(3))

    def nanoseconds(self) -> float:
        """The time of one round, without that of starting."""
        return (self.seconds(self.first_rounds + self.rounds) - self.start) / self.rounds * 1e9

    def seconds(self, rounds: int) -> float:
        with tempfile.NamedTemporaryFile("w", suffix=".sass") as file:
            file.write(self.text)
            file.flush()
            command = [SASSURE, "run", file.name, "--json", "--threads", "1", "--block", str(self.threads)]
            command += ["--grid", "1", "--arg", f"zeros={BYTES}", "--arg", f"u32={rounds}"]
            done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(f"{done.stderr or done.stdout}\n{self.text}")
        return float(json.loads(done.stdout)["seconds"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--count", type=Path, nargs="+", metavar="CUBIN", help=f"write {TABLE.name} from {ISA} cubins"
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="time just the forms that match")
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument("--tries", type=int, default=7)
    parser.add_argument(
        "--max-ratio", type=float, default=10, help="to an FFMA, which no form but a product may pass"
    )
    options = parser.parse_args()
    if options.count:
        TABLE.write_text("".join(f"{form.uses}\t{form.example}\n" for form in count_forms(options.count)))
        return 0

    rows = (line.split("\t") for line in TABLE.read_text().splitlines())
    forms = [Form(int(uses), example) for uses, example in rows if not UNTIMED.match(example)]
    empty_loop = Loop(listing(None, "uniform"), 32, 10 * options.rounds)
    empty = min(empty_loop.nanoseconds() for _ in range(options.tries))
    unit_loop = Loop(listing(Form(0, "FFMA R0, R1, R2, R3"), "uniform"), 32, 4 * options.rounds)
    units = []

    def cost(form: Form, pattern: str, threads: int, rounds: int = options.rounds) -> float:
        loop = Loop(listing(form, pattern), threads, rounds)
        ratios = []
        for _ in range(options.tries):
            units.append(unit_loop.nanoseconds() - empty)
            ratios.append((loop.nanoseconds() - empty) / units[-1])
        return statistics.median(ratios)

    results = []
    for form in (form for form in forms if re.search(options.only, form.example)):
        if PRODUCTS.match(form.mnemonic):
            costs = {"whole": cost(form, "uniform", 32, options.rounds // 50)}
        else:
            patterns = list(PATTERNS) if form.has_lane_addresses else ["consecutive"]
            costs = {
                pattern if len(patterns) > 1 else "whole": cost(form, pattern, 32) for pattern in patterns
            }
            costs["partial"] = cost(form, "consecutive", PARTIAL_WARP)
        results.append((form, costs))

    for form, ratios in sorted(results, key=lambda row: -row[0].uses * max(row[1].values())):
        print(
            f"{form.uses:7} {shape(form.example):52}",
            *(f"{name} {ratio:.1f}" for name, ratio in ratios.items()),
        )
    judged = [ratios for form, ratios in results if not PRODUCTS.match(form.mnemonic)]
    over = [ratios for ratios in judged if max(ratios.values()) > options.max_ratio]
    usual = [
        ratios for ratios in over if ratios.get("whole", ratios.get("consecutive", 0)) > options.max_ratio
    ]
    unit = statistics.median(units) / COPIES
    print(
        f"an FFMA takes {unit:.2f} ns; {len(over)} of {len(judged)} forms take over "
        f"{options.max_ratio:g} times that in some way, and {len(usual)} in a whole warp with "
        "consecutive addresses"
    )
    return int(bool(over))


if __name__ == "__main__":
    sys.exit(main())
