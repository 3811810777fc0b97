//! What the simulator finds and counts when it watches a run, and what several host threads must not break.

use std::num::NonZero;

use sassure_ci::builtin_codecs;
use sassure_program::{Decoded, listing};
use sassure_semantics::{Global, Launch, Report, Stop};
use sassure_sim::{Engine, Options, Watch};

/// Runs an `sm_75` listing, with `;` for newlines. `R0` starts as the thread's index, and `R1` as four times that.
fn run(text: &str, blocks: u32, threads: u32, options: Options) -> (Report, Vec<u32>) {
    let codec = builtin_codecs().iter().find(|codec| codec.isa().name == "sm_75").unwrap();
    let text = format!("S2R R0, SR_TID.X; SHF.L.U32 R1, R0, 0x2, RZ; {text}").replace(';', "\n");
    let module = listing::assemble(codec, "test", &text, None).unwrap().into_module();
    let module = module.unwrap_or_else(|errors| panic!("{errors}"));
    let launch = Launch { shared: vec![0; 4096], ..Launch::new([blocks, 1, 1], [threads, 1, 1]) };
    let mut global = Global::default();
    global.insert(0, &[0; 4096]);
    let report =
        sassure_sim::run(&Decoded::new(codec, &module.kernels[0].code).unwrap(), &launch, &global, options);
    (report, global.buffers()[0].bytes().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// The kind of fault that the sanitizer finds in two warps, and the thread at fault.
fn finding(text: &str) -> Option<(&'static str, u32)> {
    let watch = Watch { sanitize: true, ..Watch::default() };
    run(text, 2, 64, Options { watch, ..Options::default() }).0.stop.map(|stop| match stop {
        Stop::Fault(fault) => (fault.kind.name(), fault.site.thread[0]),
        Stop::Unsupported(gap) => panic!("{text}: {gap:?}"),
    })
}

const SET: &str =
    "STS [R1], R0; BAR.SYNC 0x0; LOP3.LUT R2, R1, 0x80, RZ, 0x3c, !PT; ISETP.LT.AND P0, PT, R0, 0x20, PT";

#[test]
fn races_are_accesses_by_two_warps_with_nothing_between() {
    for (text, is_race) in [
        ("LDS R3, [R2]", false),
        ("STS [R1], RZ; LDS R3, [R2]", true),
        ("STS [R1], RZ; BAR.SYNC 0x0; LDS R3, [R2]", false),
        ("@P0 LDS R3, [R2]; @!P0 STS [R1], RZ", true),
        ("@P0 STS [R2], R0; @!P0 STS [R1], R0", true),
        // Different bytes of one word.
        ("@P0 STS.U8 [R2], R0; @!P0 STS.U8 [R1+0x1], R0", false),
        ("@P0 STS.U16 [R2], R0; @!P0 LDS.U8 R3, [R1+0x1]", true),
        // Lanes of one warp are in step, unless they store different things at once.
        ("STS [R1], RZ; LOP3.LUT R4, R1, 0x4, RZ, 0x3c, !PT; LDS R3, [R4]", false),
        ("@P0 STS [RZ], RZ", false),
        ("@P0 STS [RZ], R0", true),
        ("ATOMS.ADD RZ, [RZ], R0", false),
        ("ATOMS.ADD RZ, [RZ], R0; LDS R3, [RZ]", true),
        ("LDS R4, [RZ]; ATOMS.CAS R3, [RZ], R4, R5", false),
        // An atomic passes on what came before it, and not what comes after.
        ("@P0 STS [0x8], RZ; ATOMS.ADD RZ, [0x4], R0; @!P0 LDS R3, [0x8]", false),
        ("ATOMS.ADD RZ, [0x4], R0; @P0 STS [0x8], RZ; @!P0 LDS R3, [0x8]", true),
        ("@P0 STS [R2], RZ; @P0 BAR.ARV 0x1, 0x40; @!P0 BAR.SYNC 0x1, 0x40; @!P0 LDS R3, [R1]", false),
        ("@P0 BAR.ARV 0x1, 0x40; @P0 STS [R2], RZ; @!P0 BAR.SYNC 0x1, 0x40; @!P0 LDS R3, [R1]", true),
    ] {
        assert_eq!(
            finding(&format!("{SET}; {text}")).map(|found| found.0),
            is_race.then_some("race"),
            "{text}"
        );
    }
}

#[test]
fn shared_memory_is_unwritten_in_each_new_block() {
    assert_eq!(finding("STS [R1], R0; BAR.SYNC 0x0; LDS R3, [R1+0x4]"), Some(("uninitialized", 63)));
    assert_eq!(finding("STS.U8 [R1], R0; LDS.U8 R3, [R1+0x1]"), Some(("uninitialized", 0)));
    assert_eq!(finding("ATOMS.ADD RZ, [R1], R0"), Some(("uninitialized", 0)));
    let only_the_first_writes =
        "S2R R2, SR_CTAID.X; ISETP.EQ.AND P0, PT, R2, RZ, PT; @P0 STS [R1], R0; LDS R3, [R1]";
    assert_eq!(finding(only_the_first_writes), Some(("uninitialized", 0)));
}

#[test]
fn a_barrier_is_for_all_threads_that_have_not_left() {
    let split = |at: u32, text: &str| {
        finding(&format!("ISETP.LT.AND P0, PT, R0, {at:#x}, PT; {text}; NOP")).map(|found| found.0)
    };
    assert_eq!(split(40, "@!P0 EXIT; BAR.SYNC 0x0; STS [R1], R0"), None);
    assert_eq!(split(40, "@!P0 BRA early; BAR.SYNC 0x0; STS [R1], R0; EXIT; early: STS [R1], RZ"), None);
    assert_eq!(split(40, "@P0 BAR.SYNC 0x0; STS [R1], R0"), Some("barrier_divergence"));
    assert_eq!(split(40, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x0"), Some("barrier_divergence"));
    assert_eq!(split(40, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x1"), Some("barrier_divergence"));
    assert_eq!(split(32, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x0"), Some("barrier_divergence"));
    assert_eq!(split(32, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x1"), Some("deadlock"));
    assert_eq!(split(32, "@P0 BAR.SYNC 0x1, 0x40; @!P0 BAR.SYNC 0x1, 0x40"), None);
}

#[test]
fn a_profile_counts_sectors_and_bank_conflicts() {
    let watch = Watch { profile: true, ..Watch::default() };
    // Active lanes; sectors and their ideal; wavefronts and theirs.
    for (text, expected) in [
        ("LDG.SYS R3, [R1]", [32, 4, 4, 0, 0]),
        ("LDG.SYS R3, [R1+0x4]", [32, 5, 4, 0, 0]),
        ("SHF.L.U32 R2, R0, 0x5, RZ; STG.SYS [R2], R0", [32, 32, 4, 0, 0]),
        ("LDS R3, [R1]", [32, 0, 0, 1, 1]),
        ("LDS R3, [RZ]", [32, 0, 0, 1, 1]),
        ("LDS R3, [R0.X8]", [32, 0, 0, 2, 1]),
        ("LDS.64 R4, [R0.X8]", [32, 0, 0, 2, 2]),
        ("SHF.L.U32 R2, R0, 0x7, RZ; ISETP.LT.AND P0, PT, R0, 0x5, PT; @P0 LDS R3, [R2]", [5, 0, 0, 5, 1]),
    ] {
        let last = *run(text, 3, 32, Options { watch, ..Options::default() }).0.profile.last().unwrap();
        let found =
            [last.active_lanes, last.sectors, last.ideal_sectors, last.wavefronts, last.ideal_wavefronts];
        assert_eq!((last.runs, found), (3, expected.map(|each| 3 * each)), "{text}");
    }
}

#[test]
fn host_threads_lose_no_atomic_update_and_tear_no_wide_value() {
    let counting =
        "MOV R2, 0x1; MOV R3, -0x1; RED.ADD.STRONG.GPU [RZ], R2; ATOMG.INC.STRONG.GPU PT, RZ, [0x4], R3";
    // Each block stores its number in all four words, and traps if what it reads back is of two blocks.
    let tearing = "S2R R4, SR_CTAID.X; MOV R5, R4; MOV R6, R4; MOV R7, R4; STG.128.SYS [0x10], R4; LDG.128.SYS R8, [0x10]; \
        ISETP.NE.AND P0, PT, R8, R11, PT; @P0 BPT.TRAP 0x1";
    for engine in [Engine::Portable, Engine::Compiled] {
        let options = Options { threads: NonZero::new(4).unwrap(), engine, ..Options::default() };
        let (report, words) = run(&format!("{counting}; {tearing}"), 3000, 64, options);
        assert_eq!((report.stop, &words[..2]), (None, &[3000 * 64; 2][..]), "{engine:?}");
    }
}
