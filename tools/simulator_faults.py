#!/usr/bin/env python3
"""Plants faults in the simulator's operations, and counts those that fuzzing finds.

A copy of the project is built once with all of them. Each function first tests a variable of the
environment, and runs a changed copy of its body if that names one of its faults.
"""

import argparse
import concurrent.futures
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FILES = [
    "interpret/portable.rs",
    "interpret/avx2.rs",
    "interpret/softfloat.rs",
    "native/avx2/arithmetic.rs",
    "native/avx512/arithmetic.rs",
    "lower/limbs.rs",
]
SWAPS = {
    " + ": " - ",
    " - ": " + ",
    " * ": " + ",
    " & ": " | ",
    " | ": " & ",
    " ^ ": " | ",
    " << ": " >> ",
    " >> ": " << ",
    " < ": " <= ",
    " > ": " >= ",
    " == ": " != ",
    " != ": " == ",
    " && ": " || ",
    "wrapping_add": "wrapping_sub",
    "wrapping_sub": "wrapping_add",
    "unbounded_shl": "wrapping_shl",
    "unbounded_shr": "wrapping_shr",
    "Rounding::Down": "Rounding::Up",
    "_add_": "_sub_",
    "_sub_": "_add_",
    "_and_": "_or_",
    "_or_": "_xor_",
    "_xor_": "_or_",
    "_srlv_": "_srav_",
    "_srav_": "_srlv_",
    "_epu32": "_epi32",
    "vpaddd": "vpaddw",
    "vpsubd": "vpsubw",
    "vpmulld": "vpmullw",
    "vpmuludq": "vpmuldq",
    "vpmuldq": "vpmuludq",
    "vpor": "vpxor",
    "vpxor": "vpor",
    "vpsrlvd": "vpsravd",
    "vpsravd": "vpsrlvd",
    "vpsrld": "vpsrad",
    "vpsrad": "vpsrld",
    "vpcmpeqd": "vpcmpeqw",
    "vcmpltps": "vcmpleps",
    "vcmpltpd": "vcmplepd",
    "vaddps": "vsubps",
    "vaddpd": "vsubpd",
    "vfmadd231ps": "vfmsub231ps",
    "vcvttps2dq": "vcvtps2dq",
    "vcvttpd2dq": "vcvtpd2dq",
    "VPADDD": "VPSUBD",
    "VPSUBD": "VPADDD",
    "VPMULUDQ": "VPMULDQ",
    "VPMULDQ": "VPMULUDQ",
    "VPORD": "VPXORD",
    "VPXORD": "VPORD",
    "VPSRLVD": "VPSRAVD",
    "VPSRAVD": "VPSRLVD",
    "VPCMPUD": "VPCMPD",
    "VPCMPD": "VPCMPUD",
    "VADDPS": "VMULPS",
    "KANDD": "KORD",
    "KORD": "KXORD",
    "KXORD": "KORD",
    "Test::Less": "Test::Equal",
    "Half::Low": "Half::High",
    ".rounded(rounding)": "",
}
FUNCTION = re.compile(r"^( {0,4})(?:pub(?:\(\w+\))? )?fn (\w+)[^{]*\{\n(.*?)^\1\}\n", re.M | re.S)
SWITCH = """
fn planted() -> usize {
    static FAULT: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("FAULT").map_or(0, |text| text.parse().unwrap()));
    *FAULT
}
"""


@dataclass(frozen=True)
class Fault:
    number: int
    file: str
    # Offsets into the file: of the function's body, and of what is replaced.
    body: tuple[int, int]
    place: tuple[int, int]
    new: str
    name: str


def source(file: str) -> str:
    return (ROOT / "crates/sim/src" / file).read_text()


def changes(body: str) -> Iterator[tuple[int, int, str]]:
    code = re.sub(r'//.*|".*"', lambda found: "#" * len(found[0]), body)
    for old, new in SWAPS.items():
        yield from ((*found.span(), new) for found in re.finditer(re.escape(old), code))
    for found in re.finditer(r"(?<![\w.])\d+\b(?!\.\w)", code):
        yield *found.span(), str(int(found[0]) + 1)
    yield from ((*found.span(), "") for found in re.finditer(r"(?<![\w#])!(?=[\w(])", code))


def candidates() -> list[Fault]:
    faults: list[Fault] = []
    for file in FILES:
        text = source(file)
        for function in FUNCTION.finditer(text):
            first = function.start(3)
            for start, end, new in changes(function[3]):
                start, end = first + start, first + end
                line = text[text.rfind("\n", 0, start) + 1 : start] + f"<{text[start:end]}=>{new}>"
                name = f"{file} {function[2]}: {(line + text[end : text.find(chr(10), end)]).strip()}"
                faults.append(Fault(len(faults) + 1, file, function.span(3), (start, end), new, name))
    return faults


def plant(work: Path, faults: list[Fault]) -> dict[tuple[str, int], Fault]:
    """Gives the fault that each added line belongs to."""
    owners: dict[tuple[str, int], Fault] = {}
    for file in FILES:
        text, planted, done = source(file), "", 0
        for fault in sorted((fault for fault in faults if fault.file == file), key=lambda own: own.body):
            (first, last), (start, end) = fault.body, fault.place
            planted, done = planted + text[done:first], first
            line = planted.count("\n") + 1
            body = text[first:start] + fault.new + text[end:last]
            planted += f"if crate::planted() == {fault.number} {{ return {{\n{body}}}; }}\n"
            owners |= {(f"crates/sim/src/{file}", at): fault for at in range(line, planted.count("\n") + 1)}
        (work / "crates/sim/src" / file).write_text(planted + text[done:])
    (work / "crates/sim/src/lib.rs").write_text(source("lib.rs") + SWITCH)
    return owners


def build(work: Path, faults: list[Fault], count: int) -> list[Fault]:
    """Plants the first `count` that compile."""
    while True:
        owners = plant(work, faults[:count])
        command = ["cargo", "build", "--release", "-p", "sassure-fuzz"]
        command += ["--example", "fuzz_simulator"]
        environment = os.environ | {"CARGO_TARGET_DIR": str(work / "target")}
        result = subprocess.run(
            [*command, "--message-format=json"], cwd=work, env=environment, capture_output=True, text=True
        )
        if result.returncode == 0:
            return faults[:count]
        broken = set()
        for message in (json.loads(line).get("message") for line in result.stdout.splitlines()):
            spans = message["spans"] if message and message["level"] == "error" else []
            while spans:
                span = spans.pop()
                broken.add(owners.get((span["file_name"], span["line_start"])))
                spans += [span["expansion"]["span"]] if span["expansion"] else []
        if not broken - {None}:
            sys.exit(f"the copy does not build:\n{result.stderr}")
        faults = [fault for fault in faults if fault not in broken]


def fuzz(work: Path, number: int, seconds: int) -> str:
    command = [str(work / "target/release/examples/fuzz_simulator"), str(seconds)]
    environment = os.environ | {"FAULT": str(number)}
    try:
        result = subprocess.run(command, env=environment, capture_output=True, timeout=2 * seconds + 10)
    except subprocess.TimeoutExpired:
        return "hang"
    if result.returncode == 0:
        return "survives"
    return "difference" if b"differs from the semantics" in result.stderr else "crash"


def uses_avx512() -> bool:
    return "avx512vl" in Path("/proc/cpuinfo").read_text() and "SASSURE_NO_AVX512" not in os.environ


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--only", default="", metavar="REGEX", help="plant just the changes that match")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=int, default=30, help="of fuzzing, for each fault")
    parser.add_argument("--work", type=Path, default=ROOT / "target/faults")
    options = parser.parse_args()
    harmless = tomllib.loads((ROOT / "tools/harmless.toml").read_text())
    faults = candidates()
    if stale := sorted(harmless.keys() - {fault.name for fault in faults}):
        sys.exit("harmless.toml lists changes that no longer match the source:\n" + "\n".join(stale))
    faults = [fault for fault in faults if re.search(options.only, fault.name)]
    if not uses_avx512():
        print("leaving out the changes to the code for AVX-512, which would not run here")
        faults = [fault for fault in faults if "avx512" not in fault.file]
    ignored = shutil.ignore_patterns("target", ".git", "node_modules", "corpus")
    shutil.copytree(ROOT, options.work, ignore=ignored, dirs_exist_ok=True)
    random.Random(options.seed).shuffle(faults)
    faults = build(options.work, faults, options.count)
    if fuzz(options.work, 0, 2) != "survives":
        sys.exit("fuzzing finds something with no fault planted")
    outcomes = []
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda fault: fuzz(options.work, fault.number, options.seconds), faults)
        for fault, outcome in zip(faults, results, strict=True):
            if fault.name in harmless:
                outcome = "harmless" if outcome == "survives" else "wrongly listed as harmless"
            print(f"{outcome}\t{fault.name}", flush=True)
            outcomes.append(outcome)
    print(", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in sorted(set(outcomes))))
    real = len(outcomes) - outcomes.count("harmless")
    found = real - outcomes.count("survives")
    print(f"fuzzing finds {found} of {real} faults")
    return int(found < 0.98 * real or "wrongly listed as harmless" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
