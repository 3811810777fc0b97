//! What the sanitizer finds, and what the profile counts.

use sassure_runtime::{Counts, Fault, FaultKind, Stop};
use sassure_sim::{Engine, Options, Watch};

use crate::fixture::Fixture;

/// The first fault that the sanitizer finds in two blocks of two warps. It must find the same
/// whether the accesses are interpreted or compiled.
fn sanitize(text: &str) -> Option<Fault> {
    let watch = Watch {
        sanitize: true,
        ..Watch::default()
    };
    let run = |engine| {
        Fixture::new(text, 2, 64).run(Options {
            watch,
            engine,
            ..Options::default()
        })
    };
    let report = run(Engine::Portable);
    for engine in [Engine::CompiledForAvx2, Engine::Compiled] {
        assert_eq!(run(engine), report, "{engine:?}: {text}");
    }
    if let Some(first) = report.findings.first() {
        return Some(first.clone());
    }
    match report.stop? {
        Stop::Fault(fault) => Some(fault),
        stop => panic!("{text}: {stop:?}"),
    }
}

/// Runs some accesses after each thread has written its word. `R2` is the address of the word of
/// the same lane in the other warp, and `P0` is true in the first warp.
#[track_caller]
fn check_accesses(text: &str, expected: Option<&str>) {
    let start = "STS [R1], R0; BAR.SYNC 0x0;
        LOP3.LUT R2, R1, 0x80, RZ, 0x3c, !PT; ISETP.LT.AND P0, PT, R0, 0x20, PT";
    let found = sanitize(&format!("{start}; {text}"));
    assert_eq!(found.map(|fault| fault.kind.name()), expected, "{text}");
}

#[track_caller]
fn race(text: &str) {
    check_accesses(text, Some("race"));
}

#[track_caller]
fn no_race(text: &str) {
    check_accesses(text, None);
}

#[test]
fn a_race_is_accesses_by_two_warps_with_nothing_between() {
    no_race("LDS R3, [R2]");
    race("STS [R1], RZ; LDS R3, [R2]");
    no_race("STS [R1], RZ; BAR.SYNC 0x0; LDS R3, [R2]");
    race("@P0 LDS R3, [R2]; @!P0 STS [R1], RZ");
    race("@P0 STS [R2], R0; @!P0 STS [R1], R0");
}

#[test]
fn every_lanes_read_is_remembered() {
    for thread in [0x20, 0x21, 0x3f] {
        let one = format!("ISETP.EQ.AND P1, PT, R0, {thread:#x}, PT");
        race(&format!("{one}; @P0 LDS R3, [R2]; @P1 STS [R1], RZ"));
    }
}

#[test]
fn a_race_names_the_one_reader_of_many_that_has_the_address() {
    // The first warp reads consecutive elements from an odd start, and so crosses a page of shadow
    // memory. Then one thread of the second warp stores to the last word of one of them.
    for (size, bytes) in [("", 4), (".64", 8), (".128", 16)] {
        for reader in [0, 1, 2, 3, 4, 17, 31] {
            let start = 256 - 3 * bytes;
            let word = start + reader * bytes + bytes - 4;
            let text = format!(
                "ISETP.LT.AND P0, PT, R0, 0x20, PT; ISETP.EQ.AND P1, PT, R0, 0x25, PT;
                MOV R3, RZ; IMAD R2, R0, {bytes}, RZ; MOV R4, {word}; MOV R5, RZ;
                @P0 LDG.E{size}.SYS R8, [R2+{start}]; @P1 STG.E.SYS [R4], RZ"
            );
            let fault = sanitize(&text).unwrap();
            let FaultKind::Finding { other, .. } = fault.kind else {
                panic!("{text}: {fault:?}");
            };
            assert_eq!(fault.site.thread, [0x25, 0, 0], "{text}");
            assert_eq!(other.unwrap().thread, [reader, 0, 0], "{text}");
        }
    }
}

#[test]
fn different_bytes_of_a_word_do_not_race() {
    no_race("@P0 STS.U8 [R2], R0; @!P0 STS.U8 [R1+0x1], R0");
    race("@P0 STS.U16 [R2], R0; @!P0 LDS.U8 R3, [R1+0x1]");
}

#[test]
fn the_lanes_of_a_warp_race_only_if_they_store_different_things_at_once() {
    no_race("STS [R1], RZ; LOP3.LUT R4, R1, 0x4, RZ, 0x3c, !PT; LDS R3, [R4]");
    no_race("@P0 STS [RZ], RZ");
    race("@P0 STS [RZ], R0");
}

#[test]
fn a_plain_read_races_with_an_atomic_unless_an_atomic_follows_it() {
    no_race("ATOMS.ADD RZ, [RZ], R0");
    race("ATOMS.ADD RZ, [RZ], R0; LDS R3, [RZ]");
    no_race("LDS R4, [RZ]; ATOMS.CAS R3, [RZ], R4, R5");
}

#[test]
fn an_atomic_or_an_arrival_passes_on_only_what_came_before_it() {
    no_race("@P0 STS [0x8], RZ; ATOMS.ADD RZ, [0x4], R0; @!P0 LDS R3, [0x8]");
    race("ATOMS.ADD RZ, [0x4], R0; @P0 STS [0x8], RZ; @!P0 LDS R3, [0x8]");
    no_race("@P0 STS [R2], RZ; @P0 BAR.ARV 0x1, 0x40; @!P0 BAR.SYNC 0x1, 0x40; @!P0 LDS R3, [R1]");
    race("@P0 BAR.ARV 0x1, 0x40; @P0 STS [R2], RZ; @!P0 BAR.SYNC 0x1, 0x40; @!P0 LDS R3, [R1]");
}

#[test]
fn shared_memory_is_unwritten_in_each_new_block() {
    #[track_caller]
    fn check(text: &str, thread: u32) {
        let fault = sanitize(&format!("{text}; LDS.U8 R4, [R3]")).unwrap();
        assert_eq!(fault.kind.name(), "uninitialized");
        assert_eq!(fault.site.thread, [thread, 0, 0]);
    }
    check("STS [R1], R0; BAR.SYNC 0x0; LDS R3, [R1+0x4]", 63);
    check("STS.U8 [R1], R0; LDS.U8 R3, [R1+0x1]", 0);
    check("ATOMS.ADD RZ, [R1], R0", 0);
    let only_the_first_writes = "S2R R2, SR_CTAID.X; ISETP.EQ.AND P0, PT, R2, RZ, PT;
        @P0 STS [R1], R0; LDS R3, [R1]; @P0 EXIT";
    check(only_the_first_writes, 0);
}

#[test]
fn a_barrier_is_for_all_threads_that_have_not_left() {
    /// `P0` is true in the threads below `split`.
    #[track_caller]
    fn check(split: u32, text: &str, expected: Option<&str>) {
        let found = sanitize(&format!(
            "ISETP.LT.AND P0, PT, R0, {split:#x}, PT; {text}; NOP"
        ));
        assert_eq!(found.map(|fault| fault.kind.name()), expected);
    }
    let diverges = Some("barrier_divergence");
    let leaves_early = "@!P0 BRA early; BAR.SYNC 0x0; STS [R1], R0; EXIT; early: STS [R1], RZ";
    check(40, "@!P0 EXIT; BAR.SYNC 0x0; STS [R1], R0", None);
    check(40, leaves_early, None);
    check(40, "@P0 BAR.SYNC 0x0; STS [R1], R0", diverges);
    check(40, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x0", diverges);
    check(40, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x1", diverges);
    check(32, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x0", diverges);
    check(32, "@P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x1", Some("deadlock"));
    check(32, "@P0 BAR.SYNC 0x1, 0x40; @!P0 BAR.SYNC 0x1, 0x40", None);
}

/// Checks the counts of the last instruction in three blocks of one warp, given those of one run.
#[track_caller]
fn check_profile(text: &str, each_run: Counts) {
    let watch = Watch {
        profile: true,
        ..Watch::default()
    };
    let report = Fixture::new(text, 3, 32).run(Options {
        watch,
        ..Options::default()
    });
    let mut expected = Counts::default();
    for _ in 0..3 {
        expected += Counts {
            runs: 1,
            ..each_run
        };
    }
    assert_eq!(report.profile.last(), Some(&expected), "{text}");
}

#[test]
fn a_profile_counts_sectors() {
    let sectors = |sectors| Counts {
        active_lanes: 32,
        sectors,
        ideal_sectors: 4,
        ..Counts::default()
    };
    check_profile("LDG.SYS R3, [R1]", sectors(4));
    check_profile("LDG.SYS R3, [R1+0x4]", sectors(5));
    check_profile("SHF.L.U32 R2, R0, 0x5, RZ; STG.SYS [R2], R0", sectors(32));
}

#[test]
fn a_profile_counts_bank_conflicts() {
    let passes = |wavefronts, ideal_wavefronts| Counts {
        active_lanes: 32,
        wavefronts,
        ideal_wavefronts,
        ..Counts::default()
    };
    check_profile("LDS R3, [R1]", passes(1, 1));
    check_profile("LDS R3, [RZ]", passes(1, 1));
    check_profile("LDS R3, [R0.X8]", passes(2, 1));
    check_profile("LDS.64 R4, [R0.X8]", passes(2, 2));
    let five_in_a_bank =
        "SHF.L.U32 R2, R0, 0x7, RZ; ISETP.LT.AND P0, PT, R0, 0x5, PT; @P0 LDS R3, [R2]";
    check_profile(
        five_in_a_bank,
        Counts {
            active_lanes: 5,
            ..passes(5, 1)
        },
    );
}
