//! What single instructions and short sequences do, against values worked out from their definitions.

use sassure_ci::builtin_codecs;
use sassure_ci::case::Case;
use sassure_lang::ir::{LANES, Space};
use sassure_lang::{FileId, Isa};
use sassure_program::{Decoded, listing};
use sassure_semantics::{FaultKind, Launch, Report, Stop};

/// Runs a listing, with `;` for newlines, on the evaluator and on the simulator, which must agree.
fn run(isa: &str, text: &str, threads: u32, registers: &[(&str, u64)]) -> (&'static Isa, Report) {
    let codec = builtin_codecs().iter().find(|codec| codec.isa().name == isa).unwrap();
    let module = listing::assemble(codec, "test", &text.replace(';', "\n"), None).unwrap().into_module();
    let module = module.unwrap_or_else(|errors| panic!("{errors}"));
    let decoded = Decoded::new(codec, &module.kernels[0].code).unwrap();
    let program = decoded.entries.into_iter().map(|entry| entry.instruction.unwrap()).collect();
    let mut launch = Launch {
        keep_registers: true,
        max_steps: 100_000,
        shared: vec![0; 16],
        ..Launch::new([1; 3], [threads, 1, 1])
    };
    launch
        .registers
        .extend(registers.iter().map(|&(name, value)| (register(codec.isa(), name), [value; LANES])));
    (
        codec.isa(),
        Case { program, launch, memory: vec![0; 6] }
            .compare(codec)
            .unwrap_or_else(|difference| panic!("{difference}")),
    )
}

fn register(isa: &Isa, name: &str) -> (FileId, u64) {
    let mut all = (0..isa.files.len()).flat_map(|file| (0..16).map(move |number| (FileId(file), number)));
    all.find(|&(file, number)| isa[file].register_name(number) == name).unwrap()
}

#[track_caller]
fn lanes(isa: &str, text: &str, threads: u32, given: &[(&str, u64)], name: &str) -> [u64; LANES] {
    let (isa, report) = run(isa, text, threads, given);
    assert_eq!(report.stop, None, "{text}");
    report.registers[0].get(&register(isa, name)).copied().unwrap_or_default()
}

/// What `ptxas` emits for `cvt.rn.f32.s64` of -5 << 32, and for `cvt.s8.s16` followed by `cvt.u32.u16`.
#[test]
fn conversions_are_as_the_compiler_uses_them() {
    for (isa, text) in [("sm_50", "I2F.F32.S64 R0, -0x5"), ("sm_80", "I2F.S64 R0, -0x5")] {
        assert_eq!(lanes(isa, text, 1, &[], "R0")[0], u64::from(((-5i64 << 32) as f32).to_bits()));
    }
    assert_eq!(lanes("sm_50", "I2I.S16.S8 R0, R1", 1, &[("R1", 0x5593)], "R0")[0], 0xff93);
}

#[test]
fn xmad_and_vmad_in_each_mode() {
    let given = [("R1", 0xfffe_0003), ("R2", 0x0005_8001), ("R3", 0x0007_0009), ("carry", 1)];
    for (text, expected) in [
        ("XMAD R0, R1, R2, R3", 3 * 0x8001 + 0x7_0009),
        ("XMAD R0, R1.H1, R2.H1, R3", 0xfffe * 5 + 0x7_0009),
        ("XMAD.S16.U16 R0, R1.H1, R2, R3", -2 * 0x8001 + 0x7_0009),
        ("XMAD.U16.S16 R0, R1, R2, R3", 3 * -0x7fff + 0x7_0009),
        ("XMAD.S16.S16 R0, R1.H1, -0x3, R3", 6 + 0x7_0009),
        ("XMAD.PSL R0, R1, R2.H1, R3", 0xf_0000 + 0x7_0009),
        ("XMAD.MRG R0, R1, R2.H1, R3", 0x8001_0000 + 15 + 9),
        ("XMAD.CLO R0, R1, R2.H1, R3", 15 + 9),
        ("XMAD.CHI R0, R1, R2.H1, R3", 15 + 7),
        ("XMAD.CBCC R0, R1, R2.H1, R3", 15 + 0x7_0009 + 0x8001_0000),
        ("XMAD.X R0, R1, R2.H1, R3", 15 + 0x7_0009 + 1),
        ("XMAD RZ.CC, R1, R2, R1.reuse; IADD.X R0, RZ, RZ", 0),
        ("XMAD RZ.CC, R1.H1, R2, R1; IADD.X R0, RZ, RZ", 1),
        ("VMAD R0, R1, R2, R3", -0x1_fffd * 0x5_8001 + 0x7_0009),
        ("VMAD.S8.U8 R0, R1.B2, R2.B1, -R3", -2 * 0x80 - 0x7_0009),
        ("VMAD.U16.U16.PO.SHR_7 R0, R1.H1, R2, R3", (0xfffe * 0x8001 + 0x7_0009 + 1) >> 7),
        ("VMAD.U32.U32.SAT R0, R1, R2, R3", 0xffff_ffff),
        ("VMAD.SAT R0, R1, R2, R3", -0x8000_0000i64),
    ] {
        assert_eq!(lanes("sm_50", text, 1, &given, "R0")[0], expected as u64 & 0xffff_ffff, "{text}");
    }
}

#[test]
fn a_uniform_instruction_writes_once_for_the_warp() {
    let text = "ULEA UR4, UP0, UR0, UR2, 0x4; ULEA.HI.X UR5, UR0, UR3, UR1, 0x4, UP0; MOV R0, UR5";
    let given = [("UR0", 0x9fff_ffff), ("UR1", 0x1), ("UR2", 0x20), ("UR3", 0x100)];
    let expected = (0x1_9fff_ffffu64 << 4) + 0x100_0000_0020;
    assert_eq!(lanes("sm_75", text, 32, &given, "R0"), [expected >> 32; LANES]);
}

#[test]
fn lanes_that_branch_apart_meet_again_before_they_shuffle() {
    // The far side lies after the meeting point, so running the lowest offset first is not enough.
    let maxwell =
        "S2R R0, SR_TID.X; ISETP.LT.AND P0, PT, R0, 0x10, PT; SSY meet; @P0 BRA far; MOV32I R1, 0x1; SYNC;
        meet: SHFL.BFLY PT, R2, R1, 0x10, 0x1f; EXIT; far: MOV32I R1, 0x2; SYNC";
    let volta =
        "S2R R0, SR_TID.X; ISETP.LT.AND P0, PT, R0, 0x10, PT; BSSY B0, meet; @P0 BRA far; MOV R1, 0x1;
        sync: BSYNC B0; meet: SHFL.BFLY PT, R2, R1, 0x10, 0x1f; EXIT; far: MOV R1, 0x2; BRA sync";
    for (isa, text) in [("sm_50", maxwell), ("sm_75", volta)] {
        assert_eq!(
            lanes(isa, text, 32, &[], "R2"),
            std::array::from_fn(|lane| 1 + lane as u64 / 16),
            "{isa}"
        );
    }
}

#[test]
fn a_spinning_lane_does_not_starve_the_one_that_it_waits_for() {
    for threads in [2, 64] {
        let text = "S2R R0, SR_TID.X; ISETP.EQ.AND P0, PT, R0, R5, PT; @P0 BRA set;
            spin: LDS R1, [RZ]; ISETP.EQ.AND P1, PT, R1, RZ, PT; @P1 BRA spin; EXIT; set: STS [RZ], R5";
        let last = u64::from(threads - 1);
        assert_eq!(lanes("sm_75", text, threads, &[("R5", last)], "R1")[0], last);
    }
}

#[test]
fn each_fault_names_its_instruction_and_thread() {
    let bad = |address, bytes| FaultKind::OutOfBounds { space: Space::Global, address, bytes };
    for (isa, text, kind, index, thread) in [
        ("sm_75", "S2R R0, SR_TID.X; LDG.U8.SYS R1, [R0]", bad(6, 1), 1, 6),
        ("sm_75", "LDG.SYS R1, [0x4]", bad(4, 4), 0, 0),
        (
            "sm_75",
            "S2R R0, SR_TID.X; STS [R0], R0",
            FaultKind::Misaligned { space: Space::Shared, address: 1, bytes: 4 },
            1,
            1,
        ),
        ("sm_75", "top: BRA top", FaultKind::StepLimit, 0, 0),
        ("sm_75", "BRA 0x4", FaultKind::BadJump { target: 4 }, 0, 0),
        ("sm_50", "SYNC", FaultKind::StackUnderflow, 0, 0),
        ("sm_50", "top: CAL top", FaultKind::StackOverflow, 0, 0),
        (
            "sm_75",
            "S2R R0, SR_TID.X; ISETP.LT.AND P0, PT, R0, 0x20, PT; @P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x1; NOP",
            FaultKind::Deadlock,
            2,
            0,
        ),
    ] {
        let Some(Stop::Fault(fault)) = run(isa, text, 64, &[]).1.stop else { panic!("{text} did not fault") };
        assert_eq!(
            (fault.kind, fault.site.index, fault.site.thread),
            (kind, index, [thread, 0, 0]),
            "{text}"
        );
    }
}

#[test]
fn what_the_spec_does_not_understand_stops_the_run_only_if_it_is_reached() {
    assert_eq!(run("sm_75", "@!PT MOV R0, R1, 0x3", 1, &[]).1.stop, None);
    assert!(matches!(run("sm_75", "MOV R0, R1, 0x3", 1, &[]).1.stop, Some(Stop::Unsupported(_))));
}
