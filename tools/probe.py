#!/usr/bin/env python3
"""Finds out how instructions are encoded, by asking nvdisasm. docs/probing.md has the method."""

import argparse
import difflib
import itertools
import json
import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import samples
from nvdisasm import Isa, canonical, disassemble, mnemonic, shape
from samples import Sample

WIDEST_SWEEP = 5
"""Neighbouring modifier bits are swept together, up to this many."""


def chosen(isa: Isa, pattern: str) -> dict[str, list[Sample]]:
    """The samples whose mnemonic matches, by mnemonic, commonest first."""
    groups: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in samples.load(isa):
        groups[mnemonic(sample.text)].append(sample)
    ordered = sorted(groups.items(), key=lambda group: -sum(sample.weight for sample in group[1]))
    return {name: group for name, group in ordered if re.fullmatch(pattern, name)}


def spans(bits: Iterable[int]) -> list[range]:
    runs = (list(run) for _, run in itertools.groupby(enumerate(bits), lambda pair: pair[1] - pair[0]))
    return [range(run[0][1], run[-1][1] + 1) for run in runs]


def show(span: range) -> str:
    return str(span.start) if len(span) == 1 else f"{span.start}..{span.stop}"


def put(word: int, bits: Sequence[int], value: int) -> int:
    """The word with the value spread over these bits, lowest first."""
    for place, bit in enumerate(bits):
        word = word & ~(1 << bit) | (value >> place & 1) << bit
    return word


def tokens(text: str) -> list[str]:
    return re.findall(r"-?0x[0-9a-f]+|-?\d+\.\d[\de+-]*|\.?\w+|\S", text)


def change(before: str, after: str | None) -> str:
    """What differs, as `old>new`."""
    if after is None:
        return "illegal"
    if mnemonic(after) != mnemonic(before):
        return f"is {mnemonic(after)}"
    old, new = tokens(before), tokens(after)
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return (
        " ".join(f"{''.join(old[a:b])}>{''.join(new[c:d])}" for tag, a, b, c, d in edits if tag != "equal")
        or "same"
    )


def role(before: str, after: str | None) -> str:
    """What one flipped bit is: part of a numbered operand, the opcode, ignored, or a modifier."""
    if after is None:
        return "modifier"
    if after == before:
        return "ignored"
    if mnemonic(after) != mnemonic(before):
        return "opcode"
    old, new = tokens(before), tokens(after)
    differing = [at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    is_value = r"-?\d.*|(U?[RP]|S?B)(\d+|Z|T)|SR.*"
    if (
        len(old) == len(new)
        and len(differing) == 1
        and all(re.fullmatch(is_value, side[differing[0]]) for side in (old, new))
    ):
        return f"operand {old[differing[0]]}#{differing[0]}"
    return "modifier"


def maps(isa: Isa, words: Sequence[int]) -> Iterator[str]:
    """Flips each bit of each word, and then tries every value of each run of modifier bits."""
    guard = range(16, 20) if isa.is_bundled else range(12, 16)
    bits = [bit for bit in range(0 if isa.is_bundled else 9, min(isa.bits, 102)) if bit not in guard]
    for word in map(isa.plain, words):
        text, *flipped = at_one_offset(isa, [word] + [word ^ 1 << bit for bit in bits])
        yield f"{word:#x}  {text}"
        if text is None:
            continue
        roles: defaultdict[str, list[int]] = defaultdict(list)
        for bit, after in zip(bits, flipped, strict=True):
            roles[role(text, after)].append(bit)
        runs = [
            run[at : at + WIDEST_SWEEP]
            for run in spans(roles.pop("modifier", []))
            for at in range(0, len(run), WIDEST_SWEEP)
        ]
        yield "  " + "; ".join(
            f"{name.split('#')[0]} {','.join(map(show, spans(own)))}" for name, own in roles.items()
        )
        texts = iter(
            at_one_offset(isa, [put(word, run, value) for run in runs for value in range(1 << len(run))])
        )
        for run in runs:
            yield from describe_run(word, text, run, [next(texts) for _ in range(1 << len(run))])


def at_one_offset(isa: Isa, words: Sequence[int]) -> list[str | None]:
    """The texts, with any branch target as it would be in the first place."""
    twice = disassemble(isa, [*words, *words])

    def moved(text: str, index: int) -> str:
        distance = isa.offset(index) - isa.offset(0)
        return re.sub(r"-?0x[0-9a-f]+$", lambda target: hex(int(target[0], 16) - distance), text)

    pairs = enumerate(zip(twice[: len(words)], twice[len(words) :], strict=True))
    return [moved(text, index) if text and text != again else text for index, (text, again) in pairs]


def describe_run(word: int, text: str, run: range, texts: Sequence[str | None]) -> Iterator[str]:
    """Splits the run where its two sides act on their own, and lists what each value of each part changes."""
    own, low = word >> run.start & (1 << len(run)) - 1, 0
    effects = [Counter(tokens(after)) if after else None for after in texts]
    base = Counter(tokens(text))

    def is_seam(at: int) -> bool:
        below = (1 << at) - 1
        for value, whole in enumerate(effects):
            lower, upper = effects[own & ~below | value & below], effects[value & ~below | own & below]
            if (whole and whole + base) != (lower and upper and lower + upper):
                return False
        return True

    for end in [at for at in range(1, len(run)) if is_seam(at)] + [len(run)]:
        values = [(value, put(own, range(low, end), value)) for value in range(1 << end - low)]
        listed = (f"{value}={'*' if whole == own else change(text, texts[whole])}" for value, whole in values)
        yield f"  {show(run[low:end])}: {'  '.join(listed)}"
        low = end


def opcodes(isa: Isa) -> dict[str, list[tuple[int, str]]]:
    """Every opcode that is legal on some background, by mnemonic."""
    bits = list(range(48, 64)) if isa.is_bundled else [*range(12), 91]
    step, generator = (8 if isa.is_bundled else 1), random.Random(0)
    sparse = [generator.getrandbits(isa.bits) & generator.getrandbits(isa.bits) for _ in range(6)]
    guard = range(16, 20) if isa.is_bundled else range(12, 16)
    found: dict[int, tuple[int, str]] = {}
    for background in [0, *sparse]:
        values = [value for value in range(0, 1 << len(bits), step) if value not in found]
        words = [isa.plain(put(put(background % 2**102, guard, 7), bits, value)) for value in values]
        found |= {
            value: (word, text)
            for value, word, text in zip(values, words, disassemble(isa, words), strict=True)
            if text
        }
    by_name = defaultdict(list)
    for word, text in found.values():
        by_name[mnemonic(text)].append((word, text))
    return dict(sorted(by_name.items()))


def spec_texts(isa: Isa, spec: Path | None, words: Sequence[int]) -> list[str | None]:
    command = [os.environ.get("SASSURE", "sassure"), "disasm", "-", "--raw", "--isa", isa.name, "--json"]
    done = subprocess.run(
        command + (["--spec", str(spec)] if spec else []),
        input=isa.pack(words),
        capture_output=True,
        check=False,
    )
    if done.returncode == 2:
        raise SystemExit(done.stderr.decode())
    return [json.loads(line)["text"] for line in done.stdout.splitlines()[: len(words)]]


def compare(isa: Isa, pattern: str, spec: Path | None, count: int, shown: int) -> Iterator[str]:
    """Holds the spec to nvdisasm on real words, and on those words with up to three bits flipped."""
    generator, groups = random.Random(0), chosen(isa, pattern)
    trials: list[tuple[str, str, int]] = []
    for name, group in groups.items():
        by_shape = defaultdict(list)
        for sample in group:
            by_shape[shape(sample.text)].append(sample.word)
        trials += [
            (name, "real", word)
            for words in by_shape.values()
            for word in generator.sample(words, min(len(words), 12))
        ]
        for _ in range(count):
            flips = sum(1 << bit for bit in generator.sample(range(isa.bits), generator.randint(1, 3)))
            trials.append(
                (
                    name,
                    "mutant",
                    isa.plain(generator.choice(generator.choice(list(by_shape.values()))) ^ flips),
                )
            )
    words = [word for _, _, word in trials]
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    examples: defaultdict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    for (name, kind, word), theirs, ours in zip(
        trials, disassemble(isa, words), spec_texts(isa, spec, words), strict=True
    ):
        # A mutant that became another instruction is that one's business.
        if (theirs or ours) is None or not re.fullmatch(pattern, name := mnemonic(theirs or ours or name)):
            continue
        verdict = (
            "ok"
            if ours and theirs and canonical(ours) == canonical(theirs)
            else "WRONG"
            if ours
            else "unknown"
        )
        tallies[name][f"{kind} {verdict}"] += 1
        if verdict != "ok":
            line = f"    {kind} {verdict} {word:#x}  {theirs or 'illegal'}" + (
                f"  SPEC: {ours}" if ours else ""
            )
            examples[name].setdefault((f"{kind != 'real':d}{verdict}", shape(theirs or ours or "")), line)
    for name in [*groups, *sorted(tallies.keys() - groups.keys())]:
        if examples[name]:
            yield f"{isa.name} {name}: " + ", ".join(
                f"{count} {what}" for what, count in sorted(tallies[name].items(), reverse=True)
            )
            yield from (
                line for _, line in sorted(examples[name].items(), key=lambda entry: entry[0][0])[:shown]
            )
    yield f"{isa.name} in all: {dict(sorted(sum(tallies.values(), Counter()).items(), reverse=True))}"


def real_forms(isa: Isa, pattern: str, every_modifier: bool) -> Iterator[str]:
    for name, group in chosen(isa, pattern).items():
        yield f"{isa.name} {name}: {sum(sample.weight for sample in group)}"
        distinct: dict[str, Sample] = {}
        for sample in sorted(group, key=lambda sample: -sample.weight):
            distinct.setdefault(
                shape(sample.text) if every_modifier else shape(sample.text).partition(" ")[2], sample
            )
        yield from (f"  {isa.plain(sample.word):#x}  {sample.text}" for sample in distinct.values())


def bit_list(text: str) -> list[int]:
    """`73..76,80` is bits 73, 74, 75 and 80."""
    ends = ([int(end) for end in part.split("..")] for part in text.split(","))
    return [bit for low, *high in ends for bit in range(low, high[0] if high else low + 1)]


def hexadecimal(text: str) -> int:
    return int(text, 16)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "isas", type=lambda text: [Isa(int(number)) for number in text.split(",")], help="such as 75,80"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("collect", help="sample the cubins of a folder").add_argument("folder", type=Path)
    commands.add_parser("census", help="the sampled mnemonics, commonest first")
    real = commands.add_parser("real", help="a real word for each shape of operands")
    real.add_argument("--modifiers", action="store_true", help="and for each set of modifiers")
    swept = commands.add_parser(
        "opcodes", help="a word for every legal opcode; with no pattern, only the mnemonics"
    )
    commands.add_parser("map", help="what each bit of these words does").add_argument(
        "words", type=hexadecimal, nargs="+"
    )
    sweep = commands.add_parser("sweep", help="every value of some bits")
    sweep.add_argument("word", type=hexadecimal)
    sweep.add_argument("bits", type=bit_list, help="lowest first, such as 73..76,80")
    held = commands.add_parser("compare", help="hold the spec to nvdisasm; the binary is $SASSURE")
    held.add_argument("--spec", type=Path)
    held.add_argument("--mutants", type=int, default=300, help="for each mnemonic")
    held.add_argument("--show", type=int, default=3, help="examples for each mnemonic")
    for command in (real, swept, held):
        command.add_argument("pattern", nargs="?", default=".*", help="a regular expression for mnemonics")
    return parser.parse_args()


def report(isa: Isa, arguments: argparse.Namespace) -> Iterable[str]:
    match arguments.command:
        case "collect":
            return [f"{isa.name}: {samples.collect(isa, arguments.folder)} samples"]
        case "census":
            counts = (
                f"{name} {sum(sample.weight for sample in group)}"
                for name, group in chosen(isa, ".*").items()
            )
            return [f"{isa.name}: {', '.join(counts)}"]
        case "real":
            return real_forms(isa, arguments.pattern, arguments.modifiers)
        case "opcodes" if arguments.pattern == ".*":
            return [f"{isa.name}: {' '.join(opcodes(isa))}"]
        case "opcodes":
            found = (
                entry
                for name, group in opcodes(isa).items()
                if re.fullmatch(arguments.pattern, name)
                for entry in group
            )
            return (f"{isa.name} {word:#x}  {text}" for word, text in found)
        case "map":
            return maps(isa, arguments.words)
        case "sweep":
            words = [
                put(isa.plain(arguments.word), arguments.bits, value)
                for value in range(1 << len(arguments.bits))
            ]
            return (f"{value}: {text}" for value, text in enumerate(at_one_offset(isa, words)) if text)
        case _:
            return compare(isa, arguments.pattern, arguments.spec, arguments.mutants, arguments.show)


def main() -> None:
    arguments = parse_arguments()
    for isa in arguments.isas:
        for line in report(isa, arguments):
            print(line)


if __name__ == "__main__":
    main()
