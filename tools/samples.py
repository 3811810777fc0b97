"""A small, varied sample of the words in a folder of cubins, kept in the user's cache."""

import json
import os
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nvdisasm import Isa, disassemble

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sassure" / "samples"
WORDS_PER_KIND = 3
EXECUTABLE = 4


class Sample(NamedTuple):
    word: int
    text: str
    weight: int
    """How many instructions of the cubins it stands for."""


def code_sections(cubin: bytes) -> Iterator[bytes]:
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    (count,) = struct.unpack_from("<H", cubin, 0x3C)
    for index in range(count):
        _, kind, flags, _, offset, size = struct.unpack_from("<IIQQQQ", cubin, table + 64 * index)
        if kind == 1 and flags & EXECUTABLE:
            yield cubin[offset : offset + size]


def collect(isa: Isa, folder: Path) -> int:
    """Keeps a few words of each kind: those that agree outside the usual registers, numbers and stalls."""
    operands = (
        0x0001_FFFF_0000_0000_0FFF_FFFF if isa.is_bundled else (2**72 - 2**12) | (2**122 - 2**110) | 15 << 105
    )
    counts: Counter[int] = Counter()
    kept: defaultdict[int, list[int]] = defaultdict(list)
    for cubin in sorted(folder.glob("*.cubin")):
        for word, count in Counter(
            word for code in code_sections(cubin.read_bytes()) for word in isa.unpack(code)
        ).items():
            kind = word & ~operands
            counts[kind] += count
            if len(kept[kind]) < WORDS_PER_KIND:
                kept[kind].append(word)
    weighted = [(word, -(-counts[kind] // len(words))) for kind, words in kept.items() for word in words]
    texts = disassemble(isa, [word for word, _ in weighted])
    samples = [
        Sample(word, text, weight) for (word, weight), text in zip(weighted, texts, strict=True) if text
    ]
    CACHE.mkdir(parents=True, exist_ok=True)
    (CACHE / f"{isa.name}.json").write_text(json.dumps(samples))
    return len(samples)


def load(isa: Isa) -> list[Sample]:
    path = CACHE / f"{isa.name}.json"
    if not path.exists():
        raise SystemExit(
            f"there are no samples for {isa.name}; run `probe.py {isa.number} collect FOLDER` first"
        )
    return [Sample(*entry) for entry in json.loads(path.read_text())]
