//! `equiv` and `validate`.

use std::process::Command;

use serde_json::Value;

use crate::Desk;

/// The JSON of `equiv` for two listings that have ` | ` between their lines.
fn verdict(desk: &Desk, a: &str, b: &str, options: &str) -> Value {
    desk.write("a.sass", a.replace(" | ", "\n"));
    desk.write("b.sass", b.replace(" | ", "\n"));
    let output = desk.try_run(&format!(
        "equiv a.sass b.sass --json --timeout 20 {options}"
    ));
    let verdict: Value = serde_json::from_str(&output.stdout)
        .unwrap_or_else(|_| panic!("{a}\n{b}\n{}", output.stderr));
    let code = match verdict["status"].as_str().unwrap() {
        "proved" => 0,
        "refuted" => 1,
        _ => 3,
    };
    assert_eq!(output.code, code);
    verdict
}

/// Two listings that leave the same `R0` and `R1`, from sources in `R4` to `R7`.
struct Pair {
    isa: &'static str,
    a: &'static str,
    b: &'static str,
}

const PAIRS: [Pair; 7] = [
    Pair {
        isa: "sm_50",
        a: "XMAD R2, R4, R5, RZ | XMAD.MRG R3, R4, R5.H1, RZ | XMAD.PSL.CBCC R0, R4.H1, R3.H1, R2",
        b: "IMUL.U32.U32 R0, R4, R5",
    },
    Pair {
        isa: "sm_50",
        a: "IADD R0.CC, R4, R6 | IADD.X R1, R5, R7",
        b: "IADD R0, R6, R4 | ISET.LT.U32.AND R2, R0, R4, PT | IADD3 R1, R5, R7, -R2",
    },
    Pair {
        isa: "sm_75",
        a: "IMNMX.U32 R0, R4, R5, PT",
        b: "ISETP.LT.U32.AND P0, PT, R4, R5, PT | SEL R0, R4, R5, P0",
    },
    Pair {
        isa: "sm_75",
        a: "IABS R0, R4",
        b: "MOV R0, R4 | ISETP.GE.AND P0, PT, R4, RZ, PT | @P0 BRA done | IADD3 R0, -R4, RZ, RZ | done: NOP",
    },
    Pair {
        isa: "sm_75",
        a: "PRMT R0, R4, 0x5432, R5",
        b: "SHF.R.U32 R0, R4, 0x10, R5",
    },
    Pair {
        isa: "sm_90",
        a: "IMAD.WIDE.U32 R0, R4, 0x8, R6",
        b: "LEA R0, P0, R4, R6, 0x3 | LEA.HI.X R1, R4, R7, RZ, 0x3, P0",
    },
    Pair {
        isa: "sm_90",
        a: "FFMA R0, R4, R5, -R6 | ISETP.EQ.AND P0, PT, R7, 0x7fffffff, PT | SEL R1, R4, R5, P0",
        b: "FFMA R0, R5, R4, -R6 | ISETP.GT.AND P0, PT, R7, 0x7ffffffe, PT | SEL R1, R5, R4, !P0",
    },
];

/// Each way to change one operand or modifier.
fn mutants(code: &str) -> Vec<String> {
    let swaps = [
        ("R4", "R5"),
        ("R5", "R6"),
        ("R6", "-R6"),
        ("R7", "RZ"),
        ("R2,", "R3,"),
        (".H1", ""),
        (".U32", ""),
        (".LT", ".LE"),
        (".GE", ".GT"),
        (".GT", ".GE"),
        (".EQ", ".GE"),
        (".X", ""),
        ("0x3", "0x4"),
        ("0x10", "0x11"),
        ("0x5432", "0x5433"),
        (".PSL", ""),
        (" P0", " !P0"),
        ("-R", "R"),
        ("FFMA", "FFMA.RZ"),
        ("FFMA", "FFMA.FTZ"),
    ];
    let mut mutants = Vec::new();
    for (old, new) in swaps {
        for (at, _) in code.match_indices(old) {
            mutants.push([&code[..at], new, &code[at + old.len()..]].concat());
        }
    }
    mutants
}

/// `R0` and `R1` after the code, on the reference evaluator, for each thread's four words of
/// `in.bin`.
fn evaluated(desk: &Desk, isa: &str, code: &str) -> Option<Vec<u8>> {
    let start = if isa == "sm_50" {
        "S2R R8, SR_TID.X | ISCADD R8, R8, data[0], 0x4"
    } else {
        "S2R R8, SR_TID.X | MOV R9, data[0] | LEA R8, R8, R9, 0x4"
    };
    let scope = if isa == "sm_75" { ".SYS" } else { "" };
    let address = if isa == "sm_90" {
        "desc[UR4][R8.64]"
    } else {
        "[R8]"
    };
    let kernel = format!(
        ".isa {isa} | .parameter data, 8 | {start} | MOV R9, data[1] | LDG.E.128{scope} R4, {address} | MOV R0, RZ | MOV R1, RZ | {code} | STG.E.64{scope} {address}, R0 | EXIT"
    );
    desk.write("kernel.sass", kernel.replace(" | ", "\n"));
    let output =
        desk.try_run("run kernel.sass --reference --block 256 --arg buf=in.bin --save 0=out.bin");
    (output.code == 0).then(|| desk.read("out.bin"))
}

/// Four words for each of 256 threads, most of them corner values.
fn test_values() -> Vec<u8> {
    let corners = [
        0u32,
        1,
        0x8000,
        0xffff,
        0x7fff_fffe,
        0x7fff_ffff,
        0x8000_0000,
        0x3f80_0001,
        u32::MAX,
    ];
    let mut random = fastrand::Rng::with_seed(8);
    let word = |_| {
        if random.u8(..3) == 0 {
            random.u32(..)
        } else {
            corners[random.usize(..corners.len())]
        }
    };
    (0..1024).map(word).flat_map(u32::to_le_bytes).collect()
}

#[test]
fn no_mutant_that_the_evaluator_tells_apart_is_proved() {
    let desk = Desk::new();
    desk.write("in.bin", test_values());
    let mut told_apart = 0;
    for Pair { isa, a, b } in PAIRS {
        let options = format!("--isa {isa} --live-out R0,R1");
        assert_eq!(verdict(&desk, a, b, &options)["status"], "proved", "{a}");
        let expected = evaluated(&desk, isa, a).unwrap();
        assert!(evaluated(&desk, isa, b).unwrap() == expected, "{b}");
        for [changed, other] in [[a, b], [b, a]] {
            for mutant in mutants(changed) {
                if evaluated(&desk, isa, &mutant).is_some_and(|result| result != expected) {
                    assert_ne!(
                        verdict(&desk, &mutant, other, &options)["status"],
                        "proved",
                        "{mutant}"
                    );
                    told_apart += 1;
                }
            }
        }
    }
    assert!(told_apart > 60, "{told_apart}");
}

#[test]
fn one_input_in_four_billion_is_found() {
    let code =
        "IMAD R1, R4, 0x9e3779b1, RZ | ISETP.NE.AND P0, PT, R1, 0x1, PT | SEL R0, R5, RZ, P0";
    let found = verdict(
        &Desk::new(),
        code,
        "MOV R0, R5",
        "--isa sm_75 --live-out R0",
    );
    let start =
        u32::from_str_radix(&found["counterexample"]["R4"].as_str().unwrap()[2..], 16).unwrap();
    assert_eq!(start.wrapping_mul(0x9e37_79b1), 1);
}

#[test]
fn an_assumption_narrows_the_claim_and_must_be_possible() {
    let desk = Desk::new();
    let a = "SHF.L.U32 R0, R4, R5, RZ";
    let b = "SHF.L.W.U32 R0, R4, R5, RZ";
    assert_eq!(verdict(&desk, a, b, "--isa sm_75")["status"], "refuted");
    assert_eq!(
        verdict(&desk, a, b, "--isa sm_75 --assume R5~<~32")["status"],
        "proved"
    );
    assert_ne!(
        desk.try_run("equiv a.sass b.sass --isa sm_75 --assume R5~<~32 --assume R5~>~40")
            .code,
        0
    );
}

#[test]
fn two_isas_memory_and_shuffles() {
    let desk = Desk::new();
    assert_eq!(
        verdict(
            &desk,
            "ISCADD R0, R4, R5, 0x2",
            "IMAD R0, R4, 0x4, R5",
            "--isa sm_50 --isa-b sm_90 --live-out R0"
        )["status"],
        "proved"
    );
    let store = "STS [R4], R6";
    let load = "LDS R0, [R5]";
    assert_eq!(
        verdict(
            &desk,
            &format!("{store} | {load}"),
            &format!("{load} | {store}"),
            "--isa sm_75 --live-out R0,shared"
        )["status"],
        "refuted"
    );
    let twice = "SHFL.BFLY PT, R0, R4, 0x1, 0x1f | SHFL.BFLY PT, R0, R0, 0x2, 0x1f";
    for (mask, status) in [(3, "proved"), (2, "refuted")] {
        assert_eq!(
            verdict(
                &desk,
                twice,
                &format!("SHFL.BFLY PT, R0, R4, {mask}, 0x1f"),
                "--isa sm_75 --live-out R0"
            )["status"],
            status
        );
    }
}

#[test]
fn loops_are_proved_for_every_count_or_called_bounded() {
    let desk = Desk::new();
    let a = "MOV R0, RZ | top: IMAD R0, R0, R5, R4 | IADD3 R4, R4, -0x1, RZ | ISETP.NE.AND P0, PT, R4, RZ, PT | @P0 BRA top";
    let renamed = "MOV R9, RZ | top: ISETP.NE.AND P1, PT, R4, 0x1, PT | IMAD R9, R5, R9, R4 | IADD3 R4, R4, -0x1, RZ | @P1 BRA top | MOV R0, R9";
    assert_eq!(
        verdict(&desk, a, renamed, "--isa sm_75 --live-out R0")["status"],
        "proved"
    );
    // They part only in the thousandth round.
    let counted = "MOV R0, RZ | top: IADD3 R0, R0, 0x1, RZ | ISETP.LT.U32.AND P0, PT, R0, R4, PT | @P0 BRA top";
    let late = counted.replace(" | @P0", " | ISETP.NE.AND P0, PT, R0, 0x3e8, P0 | @P0");
    assert_ne!(
        verdict(&desk, counted, &late, "--isa sm_75 --live-out R0")["status"],
        "proved"
    );
    let closed = verdict(
        &desk,
        counted,
        "IMNMX.U32 R0, R4, 0x1, !PT",
        "--isa sm_75 --live-out R0 --unroll 4",
    );
    assert_eq!(closed["status"], "undecided");
    assert_eq!(closed["bounded"], 4);
}

#[test]
fn compiled_kernels_validate_and_a_changed_one_gives_a_launch() {
    let desk = Desk::new();
    for (isa, kernel) in [
        ("sm_50", "mul_add"),
        ("sm_75", "mul_add"),
        ("sm_90", "mul_add"),
        ("sm_75", "mirror"),
        ("sm_90", "shuffles"),
    ] {
        desk.run(
            &format!("validate kernels/kernels.ptx kernels/{isa}.cubin --kernel {kernel}"),
            0,
        );
    }
    let listing = desk
        .run("disasm kernels/sm_75.cubin --kernel mul_add", 0)
        .stdout;
    desk.write("wrong.sass", listing.replace("ISETP.GE", "ISETP.GT"));
    desk.run("asm wrong.sass -o wrong.cubin", 0);
    let report = desk
        .run(
            "validate kernels/kernels.ptx wrong.cubin --kernel mul_add",
            1,
        )
        .stdout;
    let commands: Vec<&str> = report
        .lines()
        .filter_map(|line| line.trim().strip_prefix("sassure "))
        .collect();
    let [ptx, sass] =
        [commands[0], commands[1]].map(|command| desk.try_run(&command.replace('\'', "")).stdout);
    assert_ne!(ptx, sass, "{report}");
}

#[test]
fn a_difference_is_shown_step_by_step() {
    let desk = Desk::new();
    desk.write("a.sass", "MOV R1, 0x7\nIADD3 R0, R1, 0x1, RZ");
    desk.write("b.sass", "MOV R1, 0x7\nIADD3 R0, R1, 0x2, RZ");
    let report = desk.run("equiv a.sass b.sass --isa sm_75", 1).stdout;
    let (verdict, rest) = report.split_once(" (").unwrap();
    assert_eq!(
        verdict,
        "refuted: in lane 19, R0 is 0x8 after A and 0x9 after B"
    );
    insta::assert_snapshot!(rest.split_once("\n\n").unwrap().1, @r"
    In A
      0000  MOV R1, 0x7            R1 = 0x7
      0010  IADD3 R0, R1, 0x1, RZ  R0 = 0x8  <- first difference

    In B
      0000  MOV R1, 0x7            R1 = 0x7
      0010  IADD3 R0, R1, 0x2, RZ  R0 = 0x9  <- first difference
    ");
}

#[test]
#[ignore = "needs cvc5"]
fn cvc5_agrees_with_z3() {
    let desk = Desk::new();
    for (nth, Pair { isa, a, b }) in PAIRS.into_iter().enumerate() {
        verdict(
            &desk,
            a,
            b,
            &format!("--isa {isa} --live-out R0,R1 --emit-smt queries/{nth}"),
        );
    }
    desk.run(
        "validate kernels/kernels.ptx kernels/sm_50.cubin --kernel jumps --emit-smt queries/validate",
        0,
    );
    let folders = std::fs::read_dir(desk.path("queries")).unwrap();
    let mut agreed = 0;
    for query in folders
        .flat_map(|folder| std::fs::read_dir(folder.unwrap().path()).unwrap())
        .map(|file| file.unwrap().path())
    {
        let text = std::fs::read_to_string(&query).unwrap();
        let Some(answer) = ["unsat", "sat"]
            .into_iter()
            .find(|answer| text.contains(&format!("(set-info :status {answer})")))
        else {
            continue;
        };
        let output = Command::new("cvc5")
            .args(["--tlimit-per=20000"])
            .arg(&query)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            [answer, "unknown"].contains(&printed.lines().next().unwrap_or_default()),
            "{printed}{text}"
        );
        agreed += usize::from(printed.starts_with(answer));
    }
    assert!(agreed >= 5, "{agreed}");
}
