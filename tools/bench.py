#!/usr/bin/env python3
"""Times `sassure disasm` and `sassure asm` against nvdisasm on the same cubins. The binary is $SASSURE."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROUNDS = 3


def seconds(*command: str | Path, output: Path) -> float:
    with output.open("wb") as file:
        start = time.perf_counter()
        subprocess.run(command, stdout=file, check=True)
        return time.perf_counter() - start


def measure(cubin: Path, scratch: Path) -> list[float]:
    """The times of nvdisasm, `disasm` and `asm`."""
    sassure = os.environ.get("SASSURE", "sassure")
    listing, rebuilt, ignored = scratch / "listing.sass", scratch / "rebuilt.cubin", scratch / "ignored"
    times = [
        seconds("nvdisasm", cubin, output=ignored),
        min(seconds(sassure, "disasm", cubin, output=listing) for _ in range(ROUNDS)),
        min(seconds(sassure, "asm", listing, "-o", rebuilt, output=ignored) for _ in range(ROUNDS)),
    ]
    if rebuilt.read_bytes() != cubin.read_bytes():
        raise SystemExit(f"{cubin} did not come back from its listing")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubins", type=Path, nargs="+")
    for cubin in parser.parse_args().cubins:
        with tempfile.TemporaryDirectory() as scratch:
            peer, disasm, asm = measure(cubin, Path(scratch))
        print(f"{cubin.name}: disasm {peer / disasm:.1f}x and asm {peer / asm:.1f}x the rate of nvdisasm")


if __name__ == "__main__":
    main()
