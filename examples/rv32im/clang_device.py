#!/usr/bin/env python3
"""Clang's RISC-V assembler, as a device under test.

    sassure conform --spec examples/rv32im --dut examples/rv32im/clang_device.py

Starting clang takes far longer than assembling a line. Given a file that `sassure vectors` wrote, the device
assembles its texts of each form in one run, and starts clang again only for a text that is not among them.
"""

import contextlib
import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CLANG = [
    os.environ.get("CLANG", "clang"),
    "--target=riscv32",
    "-march=rv32im",
    "-mno-relax",
    "-c",
    "-x",
    "assembler",
]
# These end in a target.
JUMPS = {
    "j",
    "jal",
    "beq",
    "bne",
    "blt",
    "bge",
    "bltu",
    "bgeu",
    "beqz",
    "bnez",
    "bltz",
    "bgtz",
    "blez",
    "bgez",
}
EXECUTABLE = 0x4


class Refused(Exception):
    """Clang has not assembled a line to one word."""


def line_for(instruction: Json) -> str:
    """The text as clang takes it: with a distance for a target, and not an offset in the code."""
    text: str = instruction["text"]
    if text.split()[0] not in JUMPS:
        return text
    start, target = text.rsplit(" ", 1)
    return f"{start} {int(target, 16) - instruction['offset']}"


def code_of(elf: bytes) -> bytes:
    """The contents of the executable section of a 32-bit object."""
    (table,) = struct.unpack_from("<I", elf, 0x20)
    entry_size, entries = struct.unpack_from("<HH", elf, 0x2E)
    for index in range(entries):
        _name, _kind, flags, _address, offset, size = struct.unpack_from(
            "<6I", elf, table + index * entry_size
        )
        if flags & EXECUTABLE:
            return elf[offset : offset + size]
    return b""


def assemble(lines: list[str]) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "code.o")
        source = "\n".join(lines) + "\n"
        clang = subprocess.run(
            [*CLANG, "-", "-o", output], input=source, capture_output=True, text=True, check=False
        )
        if clang.returncode != 0:
            raise Refused(clang.stderr)
        code = code_of(output.read_bytes())
    if len(code) != 4 * len(lines):
        raise Refused(f"{len(code)} bytes came of {len(lines)} lines")
    return {line: word for line, (word,) in zip(lines, struct.iter_unpack("<I", code), strict=True)}


def read_batches(vectors: Path) -> dict[str, list[str]]:
    """For each line in a file of vectors, all the lines of its form."""
    by_form: dict[str, list[str]] = {}
    for vector in map(json.loads, vectors.read_text().splitlines()):
        by_form.setdefault(vector["form"], []).append(line_for(vector))
    return {line: lines for lines in by_form.values() for line in lines}


def answer(request: Json, batches: dict[str, list[str]], words: dict[str, int]) -> Json:
    if request["op"] == "hello":
        return {"can": ["assemble"] if request["isa"] == "rv32im" else []}
    line = line_for(request)
    if line in batches and line not in words:
        # If clang refuses some line of the batch, this one gets a run of its own.
        with contextlib.suppress(Refused):
            words |= assemble(batches[line])
    try:
        return {"word": hex(words[line] if line in words else assemble([line])[line])}
    except Refused as why:
        return {"error": str(why)}


def main() -> None:
    batches = read_batches(Path(sys.argv[1])) if len(sys.argv) > 1 else {}
    words: dict[str, int] = {}
    for request in sys.stdin:
        print(json.dumps(answer(json.loads(request), batches, words)), flush=True)


if __name__ == "__main__":
    main()
