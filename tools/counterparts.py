#!/usr/bin/env python3
"""Checks `spec/isa/ptx/counterparts.isa`: `ptxas` must emit each machine instruction that it lists.

The forms of each PTX instruction get kernels of their own, for a few chips. `ptxas` 12.9 is that on the
PATH, and the binary is $SASSURE. A kernel also loads and stores, so this cannot refute a load or a store.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import forms
from emitted import FORMS_PER_MODULE, Compiler, newest_version
from forms import Form, Sources

TABLE = Path(__file__).parent.parent / "spec/isa/ptx/counterparts.isa"
TARGETS = ["sm_50", "sm_70", "sm_90a", "sm_100a", "sm_120a"]
FORMS_PER_INSTRUCTION = 72

Pair = tuple[str, str]
"""A role's name for a PTX instruction, and a machine instruction."""


def has_words(text: str, name: str) -> bool:
    """True if the mnemonic of the text starts with the name's first word, and has its others."""
    mnemonic = re.sub(r"^@\S+ ", "", text).split(" ")[0]
    own, wanted = re.split(r"[._:]+", mnemonic), re.split(r"[._]", name)
    return own[0] == wanted[0] and set(wanted) <= set(own)


def forms_of(names: Sequence[str]) -> list[Form]:
    """A sample of each instruction's forms. Its index stands for the line, which names their kernels."""
    listed = forms.read(Path(__file__).with_name("forms.txt"))
    chosen = []
    for index, name in enumerate(names):
        own = [form for form in listed if any(has_words(part, name) for part in form.text.split("; "))]
        # Each line of the list is one kind of form, and each kind gets its share.
        lines = sorted({form.line for form in own})
        for line in lines:
            texts = [form.text for form in own if form.line == line]
            step = max(1, len(texts) // FORMS_PER_INSTRUCTION) | 1
            chosen += [Form(index, text) for text in texts[::step]]
    return chosen


def emitted(target: str, chosen: list[Form]) -> Iterator[tuple[int, str]]:
    """The text of each instruction that `ptxas` emits, with the index of its PTX instruction."""
    with tempfile.TemporaryDirectory() as folder:
        compiler = Compiler(target, newest_version(), Path(folder))
        for sources in Sources:
            batches = [chosen[at : at + FORMS_PER_MODULE] for at in range(0, len(chosen), FORMS_PER_MODULE)]
            chosen = [form for batch in batches for form in compiler.compile(batch, sources, 3)]
        for cubin in compiler.cubins:
            command = [os.environ["SASSURE"], "disasm", "--json", str(cubin)]
            for line in subprocess.run(command, capture_output=True, check=False).stdout.splitlines():
                found = json.loads(line)
                if found["text"] and (kernel := re.match(r"line(\d+)_", found["kernel"])):
                    yield int(kernel[1]), found["text"]


def main() -> int:
    table = dict(re.findall(r'role becomes_(\w+) "(.*)"', TABLE.read_text()))
    names = list(table)
    unseen: set[Pair] = {(name, machine) for name in names for machine in table[name].split()}
    total = len(unseen)
    everything = forms_of(names)
    for target in sys.argv[1:] or TARGETS:
        wanted = {name for name, _ in unseen}
        chosen = [form for form in everything if names[form.line] in wanted]
        for index, text in emitted(target, chosen):
            name = names[index]
            unseen -= {(name, machine) for machine in table[name].split() if has_words(text, machine)}
    for name, machine in sorted(unseen):
        print(f"no `{machine}` came of `{name}`")
    print(f"{total - len(unseen)} of {total} counterparts were emitted")
    return 1 if unseen else 0


if __name__ == "__main__":
    sys.exit(main())
