#!/usr/bin/env python3
"""Compiles C programs for RV32IM and for this machine, runs both, and compares what they print.

It needs clang, and `ld.lld` or else the copy of it that comes with Rust.
sassure is `$SASSURE`, or else on PATH.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
RUNTIME = HERE / "runtime"
SASSURE = os.environ.get("SASSURE", "sassure")
CLANG = os.environ.get("CLANG", "clang")
TARGET = ["--target=riscv32", "-march=rv32im", "-mno-relax", "-ffreestanding"]
LEVELS = ["-O0", "-O2"]

# The memory map of `runtime/link.ld`.
DATA = 0x1_0000
OUTPUT = 0x8_0000
END = 0x10_0000


def output_of(*command: str | Path) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def find_linker() -> str:
    if linker := shutil.which("ld.lld"):
        return linker
    if shutil.which("rustc"):
        toolchain = Path(output_of("rustc", "--print", "sysroot").decode().strip())
        for copy in toolchain.glob("lib/rustlib/*/bin/gcc-ld/ld.lld"):
            return str(copy)
    sys.exit("there is no ld.lld; install lld")


def on_host(program: Path, folder: Path) -> bytes:
    output_of(CLANG, "-O1", "-I", RUNTIME, program, RUNTIME / "host.c", "-o", folder / "host")
    return output_of(folder / "host")


def link(program: Path, level: str, folder: Path) -> bytes:
    """The program's memory from address 0."""
    objects = []
    for index, source in enumerate([RUNTIME / "start.s", RUNTIME / "target.c", program]):
        objects.append(folder / f"{index}.o")
        output_of(CLANG, *TARGET, level, "-Qunused-arguments", "-I", RUNTIME, "-c", source, "-o", objects[-1])
    output_of(find_linker(), "-T", RUNTIME / "link.ld", "--oformat=binary", *objects, "-o", folder / "image")
    return (folder / "image").read_bytes()


def on_spec(image: bytes, folder: Path) -> bytes:
    code = image[:DATA].rstrip(b"\0")
    (folder / "code").write_bytes(code + bytes(-len(code) % 4))
    (folder / "data").write_bytes(image[DATA:].ljust(END - DATA, b"\0"))
    before = ["--memory", f"global:{DATA}={folder / 'data'}"]
    after = ["--save-memory", f"global:{DATA}={folder / 'after'}"]
    output_of(SASSURE, "run", "--spec", HERE, "--raw", folder / "code", *before, *after)
    return (folder / "after").read_bytes()[OUTPUT - DATA :].split(b"\0")[0]


def agrees(program: Path) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = on_host(program, folder)
        for level in LEVELS:
            found = on_spec(link(program, level, folder), folder)
            if found != expected:
                print(f"{program.name}: at {level} it prints {found!r}, and on the host {expected!r}")
                return False
    print(f"{program.name}: the same {len(expected.splitlines())} lines at {' and '.join(LEVELS)}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path, default=sorted(HERE.glob("programs/*.c")))
    programs = parser.parse_args().programs
    passed = 0
    for program in programs:
        try:
            passed += agrees(program)
        except subprocess.CalledProcessError as failure:
            print(f"{program.name}: {failure.cmd[0]} ended with status {failure.returncode}")
    print(f"{passed} of {len(programs)} programs give the host's results")
    return 0 if passed == len(programs) else 1


if __name__ == "__main__":
    sys.exit(main())
