//! What compiled code has special paths for, against the reference evaluator: each shape of an
//! access, atomic updates that collide, branches that split a warp again and again, and barriers.

use std::fmt::Write;

use fastrand::Rng;
use sassure_codec::Codec;
use sassure_fuzz::builtin_codec;
use sassure_fuzz::case::Case;
use sassure_lang::ir::{LANES, Space};
use sassure_program::{Decoded, listing};
use sassure_runtime::Launch;

const BYTES: u64 = 2048;
const WARPS: usize = 3;

fn codec() -> &'static Codec {
    builtin_codec("sm_75").unwrap()
}

/// Three warps with random registers and memory. The listing has `;` for newlines.
fn case(text: &str, rng: &mut Rng) -> Case {
    let assembly = listing::assemble(codec(), "test", &text.replace(';', "\n"), None).unwrap();
    let module = assembly.into_module();
    let module = module.unwrap_or_else(|errors| panic!("{errors}"));
    let code = Decoded::new(codec(), &module.kernels[0].code).unwrap();
    let mut bytes = || (0..BYTES).map(|_| rng.u8(..)).collect::<Vec<u8>>();
    let mut launch = Launch::new([1; 3], [(WARPS * LANES) as u32 - 3, 1, 1]);
    launch.keep_registers = true;
    launch.windows = codec().isa().launch.as_ref().unwrap().windows.clone();
    launch.shared = bytes();
    launch.local_bytes = BYTES as u32;
    launch.constants.insert(3, bytes());
    launch.later_registers = vec![Default::default(); WARPS - 1];
    let mut case = Case {
        program: code.known().map(|(_, one)| one.clone()).collect(),
        launch,
        memory: bytes(),
    };
    for number in 8..16 {
        preset(&mut case, &format!("R{number}"), || {
            std::array::from_fn(|_| rng.u32(..).into())
        });
    }
    case
}

/// Gives a register its own values in each warp.
fn preset(case: &mut Case, name: &str, mut values: impl FnMut() -> [u64; LANES]) {
    let register = codec().isa().register_named(name).unwrap();
    let launch = &mut case.launch;
    for registers in [&mut launch.registers]
        .into_iter()
        .chain(&mut launch.later_registers)
    {
        registers.insert(register, values());
    }
}

fn guards(rng: &mut Rng) -> [u64; LANES] {
    let masks = [
        u32::MAX,
        u32::MAX,
        rng.u32(..),
        0xffff,
        !0xffff,
        1 << rng.u32(..32),
        0,
    ];
    let mask = masks[rng.usize(..masks.len())];
    std::array::from_fn(|lane| u64::from(mask >> lane & 1))
}

/// Offsets that leave 64 bytes of room: equal, in steps, swizzled, or anywhere.
fn offsets(rng: &mut Rng, bytes: u64) -> [u64; LANES] {
    let count = (BYTES - 64) / bytes;
    let first = rng.u64(..count);
    let step = [0, 1, 1, 1, 2, 3, 4][rng.usize(..7)];
    let swizzle = [0, 0, 0, 1, 7, 16][rng.usize(..6)];
    let spread = [1, 1, 1, 1, 3, 20, count][rng.usize(..7)];
    std::array::from_fn(|lane| {
        (first + (lane as u64 ^ swizzle) * step + rng.u64(..spread)) % count * bytes
    })
}

/// Runs accesses whose addresses are in R2 and R4, and whose guards are P0 and P1.
fn compare_accesses(text: &str, bytes: u64, space: Space, rng: &mut Rng) {
    let mut case = case(text, rng);
    let windows = case.launch.windows.clone();
    let window = |space| windows.iter().find(|(own, _)| *own == space).unwrap().1;
    let is_atomic = text.contains("ATOM");
    for (low, high) in [("R2", "R3"), ("R4", "R5")] {
        let mut bases = Vec::new();
        for _ in 0..WARPS {
            let mut choices = vec![0];
            if space == Space::Generic {
                choices.push(window(Space::Shared));
                choices.extend((!is_atomic).then(|| window(Space::Local)));
            }
            let [usual, rare] = [(); 2].map(|()| choices[rng.usize(..choices.len())]);
            let odd_one = rng.usize(..4 * LANES);
            let offsets = offsets(rng, bytes);
            bases.push(std::array::from_fn(|lane| {
                offsets[lane] + if lane == odd_one { rare } else { usual }
            }));
        }
        for (name, shift) in [(low, 0), (high, 32)] {
            let mut words = bases
                .iter()
                .map(|all: &[u64; LANES]| all.map(|at| at >> shift & 0xffff_ffff));
            preset(&mut case, name, || words.next().unwrap());
        }
    }
    for guard in ["P0", "P1"] {
        preset(&mut case, guard, || guards(rng));
    }
    assert_eq!(case.compare(codec()).unwrap().stop, None, "{text}");
}

#[test]
fn loads_and_stores_of_every_shape_run_alike() {
    let rng = &mut Rng::with_seed(1);
    let spaces = [
        (Space::Global, "G.E", ".SYS"),
        (Space::Generic, ".E", ".SYS"),
        (Space::Shared, "S", ""),
        (Space::Local, "L", ""),
    ];
    for (bytes, size) in [(1, ".U8"), (2, ".S16"), (4, ""), (8, ".64"), (16, ".128")] {
        for (space, kind, scope) in spaces {
            let load = format!("LD{kind}{size}{scope}");
            let store = format!("ST{kind}{size}{scope}");
            // The first three loads share one check.
            let text = format!(
                "@P0 {store} [R2], R8; @P1 {store} [R4+0x10], R12;
                 @P1 {load} R16, [R2]; @P1 {load} R20, [R2+{bytes}]; @P1 {load} R24, [R2+0x20];
                 {load} R28, [R4+0x10]"
            );
            for _ in 0..40 {
                compare_accesses(&text, bytes, space, rng);
            }
        }
        if bytes < 16 {
            for _ in 0..40 {
                let text = format!("@P0 LDC{size} R16, c[0x3][R2]");
                compare_accesses(&text, bytes, Space::Constant, rng);
            }
        }
    }
}

#[test]
fn matrices_are_loaded_alike_from_any_rows() {
    let rng = &mut Rng::with_seed(6);
    for shape in ["M88", "M88.2", "M88.4", "MT88", "MT88.2", "MT88.4"] {
        let text = format!("LDSM.16.{shape} R8, [R2+0x10]; LDSM.16.{shape} R12, [R4]");
        for _ in 0..20 {
            compare_accesses(&text, 16, Space::Shared, rng);
        }
        // A bad row matters only if it is one of those that the instruction reads.
        let rows = match shape.rsplit_once('.') {
            Some((_, count)) => 8 * count.parse::<usize>().unwrap(),
            None => 8,
        };
        for bad_lane in [0, 7, 8, 15, 16, 28] {
            for bad_address in [4, BYTES] {
                let mut case = case(&text, rng);
                preset(&mut case, "R4", || {
                    let mut addresses = offsets(rng, 16);
                    addresses[bad_lane] = bad_address;
                    addresses
                });
                let stop = case.compare(codec()).unwrap().stop;
                assert_eq!(stop.is_some(), bad_lane < rows, "{text}: lane {bad_lane}");
            }
        }
    }
}

#[test]
fn the_last_element_is_in_bounds_and_the_next_is_not() {
    let rng = &mut Rng::with_seed(4);
    for (bytes, size) in [(1, ".U8"), (4, ""), (16, ".128")] {
        let accesses = [
            format!("LDS{size} R8, [R2]"),
            format!("STS{size} [R2], R8"),
            format!("LDG.E{size}.SYS R8, [R2]"),
            format!("STG.E{size}.SYS [R2], R8"),
        ];
        for text in &accesses {
            for last in [BYTES - bytes, BYTES] {
                let mut case = case(text, rng);
                preset(&mut case, "R2", || {
                    std::array::from_fn(|lane| last - (31 - lane as u64) * bytes)
                });
                let stop = case.compare(codec()).unwrap().stop;
                assert_eq!(stop.is_some(), last == BYTES, "{text}");
            }
        }
    }
}

#[test]
fn atomic_updates_run_alike() {
    let rng = &mut Rng::with_seed(2);
    let updates = [
        (4, "ADD"),
        (8, "ADD.64"),
        (4, "MAX.S32"),
        (8, "MIN.64"),
        (4, "INC"),
        (8, "EXCH.64"),
        (4, "DEC"),
        (8, "MAX.S64"),
        (4, "XOR"),
        (4, "ADD.F32.FTZ.RN"),
        (4, "ADD.F16x2.RN"),
        (8, "ADD.F64.RN"),
    ];
    for (bytes, update) in updates {
        for (space, name) in [(Space::Global, "ATOMG"), (Space::Generic, "ATOM")] {
            let atomic = format!("{name}.E.{update}.STRONG.GPU");
            let text = format!("@P0 {atomic} P2, R16, [R2], R8; @P1 {atomic} P3, RZ, [R4], R12");
            for _ in 0..12 {
                compare_accesses(&text, bytes, space, rng);
            }
        }
    }
    let in_shared = "@P0 ATOMS.ADD RZ, [R2], R8; MOV R9, 0x5; @P1 ATOMS.ADD RZ, [R4], R9;
        LDS R10, [R2]; @P1 ATOMS.CAST.SPIN R16, [R2], R10, R11; LDS R17, [R2]; LDS R18, [R4]";
    for _ in 0..60 {
        compare_accesses(in_shared, 4, Space::Shared, rng);
    }
}

#[test]
fn a_table_is_read_by_indices_up_to_the_last_of_them() {
    let rng = &mut Rng::with_seed(5);
    // Each thread walks a row of indices, and the last rows end where the memory does.
    let text = "L0:; LDG.E.SYS R6, [R2]; SHF.L.U32 R6, R6, 0x2, RZ; MOV R7, RZ;
        LDG.E.SYS R6, [R6]; IADD3 R8, R8, R6, RZ; IADD3 R2, R2, 0x4, RZ;
        ISETP.LT.U32.AND P0, PT, R2, R4, PT; @P0 BRA L0";
    for _ in 0..20 {
        let mut case = case(text, rng);
        for word in case.memory.as_chunks_mut().0 {
            *word = rng.u32(..BYTES as u32 / 4).to_le_bytes();
        }
        let mut rows = (0..).map(|row| 128 + 20 * row);
        preset(&mut case, "R2", || {
            std::array::from_fn(|_| rows.next().unwrap())
        });
        let mut ends = (1..).map(|row| 128 + 20 * row - 4 * rng.u64(..4));
        preset(&mut case, "R4", || {
            std::array::from_fn(|_| ends.next().unwrap())
        });
        assert_eq!(case.compare(codec()).unwrap().stop, None);
    }
}

/// Blocks that each stir R8, and then go anywhere by its bits. R9 limits the jumps back.
fn tangle(rng: &mut Rng) -> String {
    let blocks = rng.usize(3..9);
    let mut text = "MOV R9, 0x6; MOV R7, RZ;".to_owned();
    for block in 0..blocks {
        let bits = [0x100, 0x300, 0xf00][rng.usize(..3)];
        let later = rng.usize(block + 1..=blocks);
        let earlier = rng.usize(..=block);
        let barrier = rng.u8(..2);
        let ending = match rng.u8(..13) {
            0..3 => format!("@P0 BRA L{later}"),
            3 => format!("@!P0 BRA L{later}"),
            4..7 => format!(
                "IADD3 R9, R9, -0x1, RZ; ISETP.GT.AND P0, PT, R9, RZ, P0; @P0 BRA L{earlier}"
            ),
            7 => "@!P0 EXIT".to_owned(),
            8 => format!("BSSY B{barrier}, L{later}; @P0 BRA L{later}"),
            9 => format!("BSYNC B{barrier}"),
            10 => format!("MOV R6, L{}; @P0 CALL.REL.NOINC callee", block + 1),
            11 => {
                "SHFL.BFLY PT, R11, R8, 0x3, 0x1f; R2UR UR4, R8; IADD3 R8, R11, UR4, R8".to_owned()
            }
            _ => format!("@P0 BREAK B{barrier}; YIELD"),
        };
        let _ = write!(
            text,
            "L{block}:; VOTE.ANY R10, PT, PT; IMAD R8, R8, 0x41c64e6d, R10;
             LOP3.LUT P0, RZ, R8, {bits:#x}, RZ, 0xc0, !PT; {ending};"
        );
    }
    text + &format!("L{blocks}:; EXIT; callee:; IADD3 R12, R12, R8, RZ; RET.REL.NODEC R6 0x0")
}

#[test]
fn warps_that_split_and_join_run_alike() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..600 {
        let mut case = case(&tangle(rng), rng);
        case.launch.turn = [4096, 4096, 20][rng.usize(..3)];
        assert_eq!(case.compare(codec()).unwrap().stop, None);
    }
}

/// A loop in which the warps pass values round through shared memory, and do all sorts between its
/// barriers. `R0` is the thread's index, and `R9` counts the rounds.
fn rounds(rng: &mut Rng) -> String {
    let mut text = "S2R R0, SR_TID.X; SHF.L.U32 R1, R0, 0x2, RZ; MOV R9, 0x5; top:;".to_owned();
    for step in 0..rng.usize(2..7) {
        let others = 4 * rng.u32(..96);
        let bound = [31, 40, 63, 64][rng.usize(..4)];
        let late = "ISETP.EQ.AND P0, PT, R9, 0x2, PT";
        let between = match rng.u8(..15) {
            0 => format!("{late}; ISETP.GT.AND P0, PT, R0, {bound:#x}, P0; @P0 EXIT"),
            1 => format!("{late}; ISETP.LE.AND P0, PT, R0, {bound:#x}, P0; @P0 EXIT"),
            2 => format!(
                "ISETP.GT.AND P0, PT, R0, {bound:#x}, PT; @P0 BRA L{step}; IADD3 R8, R8, R8, R0;
                 L{step}:"
            ),
            3 => format!(
                "LOP3.LUT R7, R8, 0x7, RZ, 0xc0, !PT; L{step}:; IADD3 R7, R7, -0x1, RZ;
                 ATOMS.EXCH R10, [0x400], R8; IADD3 R8, R8, R7, R10;
                 ISETP.GT.AND P0, PT, R7, RZ, PT; @P0 BRA L{step}"
            ),
            4 => "LDL R10, [0x10]; STL [0x10], R8; STL [R1], R10; IADD3 R8, R8, R10, RZ".to_owned(),
            5 => "ISETP.GT.AND P1, PT, R8, RZ, PT; BAR.RED.POPC 0x0, P1".to_owned(),
            6 => "B2R.RESULT R10, P2; IADD3 R8, R8, R10, RZ".to_owned(),
            7 => "BAR.SYNC 0x1".to_owned(),
            8 => "BAR.ARV 0x2, 0x80".to_owned(),
            9 => "CS2R.32 R10, SR_CLOCKLO; IADD3 R8, R8, R10, RZ".to_owned(),
            10 => "IMAD R8, R8, R8, R0;".repeat(rng.usize(100..300)) + "NOP",
            11 => "BAR.ARV 0x0, 0x80".to_owned(),
            _ => "NOP".to_owned(),
        };
        let _ = write!(
            text,
            "LDS R10, [R1+{others:#x}]; IMAD R8, R8, 0x41c64e6d, R10; STS [R1], R8; {between};
             BAR.SYNC 0x0;"
        );
    }
    text + "IADD3 R9, R9, -0x1, RZ; ISETP.GT.AND P0, PT, R9, RZ, PT; @P0 BRA top"
}

#[test]
fn warps_that_meet_at_barriers_run_alike() {
    let rng = &mut Rng::with_seed(7);
    let mut finished = 0;
    for _ in 0..300 {
        let mut case = case(&rounds(rng), rng);
        case.launch.turn = [4096, 4096, 9][rng.usize(..3)];
        case.launch.max_steps = [100_000, 100_000, rng.u64(..200)][rng.usize(..3)];
        if case.compare(codec()).unwrap().stop.is_none() {
            finished += 1;
        }
    }
    assert!(finished > 200, "only {finished} programs finished");
}

#[test]
fn a_turn_is_as_long_whatever_the_warp_before_has_run() {
    // The first warp does more before the barrier, and less after it. The exchanges show the turns.
    let text = format!(
        "S2R R0, SR_TID.X; ISETP.LT.AND P0, PT, R0, 0x20, PT; @!P0 BRA meet; {}
         meet:; BAR.SYNC 0x1; @P0 EXIT; MOV R9, 0x20;
         top:; ATOMS.EXCH R8, [RZ], R8; IADD3 R9, R9, -0x1, RZ;
         ISETP.GT.AND P1, PT, R9, RZ, PT; @P1 BRA top",
        "NOP;".repeat(50)
    );
    let mut case = case(&text, &mut Rng::with_seed(8));
    case.launch.turn = 20;
    assert_eq!(case.compare(codec()).unwrap().stop, None);
}
