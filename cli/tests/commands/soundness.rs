//! Pairs that `equiv` and `validate` must not prove, each beside a right pair that they must not
//! give up on or refute.

use crate::Desk;

const PROVED: &[i32] = &[0];
const REFUTED: &[i32] = &[1];
const UNDECIDED: &[i32] = &[3];
const NOT_PROVED: &[i32] = &[1, 3];
const NOT_REFUTED: &[i32] = &[0, 3];

/// A desk that also has `proofs` and `runs`, with the kernels of these tests.
fn desk() -> Desk {
    let desk = Desk::new();
    for name in ["proofs", "runs"] {
        let folder = std::fs::canonicalize(format!("tests/faults/{name}")).unwrap();
        std::os::unix::fs::symlink(folder, desk.path(name)).unwrap();
    }
    desk
}

/// Runs a command that must end in one of these exit statuses, and gives what it prints.
#[track_caller]
fn ends(desk: &Desk, arguments: &str, statuses: &[i32]) -> String {
    let output = desk.try_run(&format!("{arguments} --timeout 20"));
    assert!(
        statuses.contains(&output.code),
        "{arguments}: {}\n{}{}",
        output.code,
        output.stdout,
        output.stderr
    );
    output.stdout
}

/// The kernel of `NAME.cubin` is proved, and is not once `old` becomes `new` in it. Both
/// hold against itself and against its PTX.
#[track_caller]
fn edit_is_noticed(name: &str, kernel: &str, old: &str, new: &str) {
    let desk = desk();
    let listing = desk
        .run(&format!("disasm proofs/{name}.cubin --kernel {kernel}"), 0)
        .stdout;
    assert!(listing.contains(old), "{listing}");
    desk.write("edited.sass", listing.replacen(old, new, 1));
    for first in [
        format!("equiv proofs/{name}.cubin"),
        format!("validate proofs/{name}.ptx"),
    ] {
        ends(
            &desk,
            &format!("{first} proofs/{name}.cubin --kernel {kernel}"),
            PROVED,
        );
        ends(
            &desk,
            &format!("{first} edited.sass --kernel {kernel}"),
            NOT_PROVED,
        );
    }
}

/// Compares two listings. Each is code for `sm_75` with ` | ` between its lines.
#[track_caller]
fn listings(a: &str, b: &str, options: &str, statuses: &[i32]) {
    let desk = Desk::new();
    desk.write("a.sass", a.replace(" | ", "\n"));
    desk.write("b.sass", b.replace(" | ", "\n"));
    ends(
        &desk,
        &format!("equiv a.sass b.sass --isa sm_75 {options}"),
        statuses,
    );
}

#[test]
fn a_shared_store_after_the_last_barrier() {
    let desk = desk();
    ends(
        &desk,
        "equiv proofs/times_3.cubin proofs/times_3.cubin",
        PROVED,
    );
    ends(
        &desk,
        "equiv proofs/times_3.cubin proofs/times_5.cubin",
        REFUTED,
    );
}

#[test]
fn more_shared_memory_hides_no_change() {
    let desk = desk();
    ends(&desk, "equiv proofs/small.cubin proofs/large.cubin", PROVED);
    ends(
        &desk,
        "equiv proofs/small.cubin proofs/large_and_wrong.cubin",
        REFUTED,
    );
}

#[test]
fn only_the_edited_side_faults() {
    let desk = desk();
    let listing = desk.run("disasm proofs/neighbours.cubin", 0).stdout;
    desk.write("edited.sass", listing.replace(".64+0x4]", ".64+0x1]"));
    assert!(
        ends(&desk, "equiv proofs/neighbours.cubin edited.sass", REFUTED).contains("not aligned")
    );
    listings("MOV R0, RZ", "LDS R0, [R2] | MOV R0, RZ", "", NOT_PROVED);
    listings("LDS R0, [R2] | MOV R0, RZ", "MOV R0, RZ", "", PROVED);
}

#[test]
fn lanes_leave_a_loop_in_different_rounds() {
    let desk = desk();
    ends(
        &desk,
        "equiv proofs/counter.a.sass proofs/counter.a.sass",
        PROVED,
    );
    ends(
        &desk,
        "equiv proofs/counter.a.sass proofs/counter.b.sass",
        REFUTED,
    );
}

#[test]
fn reconvergence_is_removed() {
    let desk = desk();
    ends(
        &desk,
        "equiv proofs/reconverge.a.sass proofs/reconverge.a.sass",
        PROVED,
    );
    ends(
        &desk,
        "equiv proofs/reconverge.a.sass proofs/reconverge.b.sass",
        REFUTED,
    );
}

#[test]
fn lanes_that_meet_only_by_chance_prove_nothing() {
    // The evaluator brings these together either way, and a GPU need not.
    let code = "BSSY B0, on | @P0 BRA join | IADD3 R1, R1, 0x1, RZ | join: BSYNC B0 | on: VOTE.ANY R0, PT, PT";
    listings(code, code, "--live-out R0", PROVED);
    listings(
        code,
        &code.replace("BSYNC B0", "NOP"),
        "--live-out R0",
        UNDECIDED,
    );
}

#[test]
fn local_memory_is_compared() {
    listings("STL [R1], R2", "STL [R1], R3", "", REFUTED);
    listings("STL [R1], R2", "STL [R1], R3", "--live-out local", REFUTED);
    listings(
        "STL [R1], R2",
        "STL [R1], R3",
        "--live-out R2,global",
        PROVED,
    );
}

#[test]
fn lanes_exchange_through_memory_only_for_one_input() {
    let start = "S2R R1, SR_LANEID | SHF.L.U32 R1, R1, 0x2, RZ | LOP3.LUT R2, R1, 0x4, RZ, 0x3c, !PT | ISETP.EQ.AND P0, PT, R9, 0x5a17c3, PT";
    for [first, second] in [
        ["@P0 STS [R1], R4", "@P0 LDS R0, [R2]"],
        ["@P0 STS [R1], R4", "@P0 STS [R2], R5"],
    ] {
        let code = format!("{start} | {first} | {second}");
        listings(&code, &code, "", PROVED);
        listings(
            &code,
            &format!("{start} | {second} | {first}"),
            "",
            NOT_PROVED,
        );
    }
}

#[test]
fn a_lane_does_not_keep_its_own_value_where_another_stores() {
    let stores = "@P0 STS [RZ], R4 | @!P0 STS [RZ], R5";
    listings(
        &format!("{stores} | @P0 LDS R0, [RZ]"),
        &format!("{stores} | @P0 MOV R0, R4"),
        "",
        NOT_PROVED,
    );
}

#[test]
fn a_select_is_no_flush() {
    ends(
        &desk(),
        "validate proofs/select_then_add.ptx proofs/fused.cubin",
        NOT_PROVED,
    );
}

#[test]
fn an_unknown_value_is_not_the_compilers_to_choose() {
    let desk = desk();
    ends(&desk, "validate proofs/smid.ptx proofs/smid.cubin", PROVED);
    ends(
        &desk,
        "validate proofs/smid.ptx proofs/constant.cubin",
        UNDECIDED,
    );
    // The count of multiprocessors is not one on every GPU, and a run's 16 show it.
    ends(
        &desk,
        "validate proofs/nsmid.ptx proofs/one.cubin",
        UNDECIDED,
    );
    ends(&desk, "equiv proofs/nsmid.cubin proofs/one.cubin", REFUTED);
    ends(&desk, "equiv proofs/nsmid.cubin proofs/nsmid.cubin", PROVED);
}

#[test]
fn a_cluster_rank_is_not_zero() {
    let cubin = "runs/cluster.sm_90.cubin";
    ends(
        &desk(),
        &format!("equiv {cubin} {cubin} --kernel rank --kernel-b zero"),
        NOT_PROVED,
    );
}

#[test]
fn a_copy_must_be_awaited() {
    edit_is_noticed("async_copy", "k", "DEPBAR.LE SB0, 0x0 ;", "NOP ;");
    edit_is_noticed(
        "async_copy",
        "k",
        "DEPBAR.LE SB0, 0x0 ;",
        "DEPBAR.LE SB0, 0x1 ;",
    );
}

#[test]
fn fences_and_scopes_must_be_kept() {
    edit_is_noticed("ordering", "publish", "MEMBAR.SC.GPU", "MEMBAR.SC.CTA");
    edit_is_noticed("ordering", "publish", "STG.E.STRONG.SYS", "STG.E");
    edit_is_noticed("ordering", "consume", "CCTL.IVALL", "NOP");
    edit_is_noticed("ordering", "consume", "LDG.E ", "LDG.E.CONSTANT ");
    edit_is_noticed("ordering", "swap", "STRONG.GPU", "STRONG.SM");
    listings("MEMBAR.SC.CTA", "MEMBAR.SC.SYS", "", PROVED);
}

#[test]
fn a_volatile_load_of_shared_memory_is_not_dropped() {
    edit_is_noticed(
        "ordering",
        "poll",
        "LDS R5, [UR4] ;",
        "LDS R5, [UR4] ;\nMOV R5, R0 ;",
    );
}

#[test]
fn an_access_keeps_its_descriptor() {
    edit_is_noticed("ordering", "swap", "c[0x0][0x208]", "c[0x0][0x210]");
}

/// `ptxas` 12.9 keeps a thread's own flag in a uniform predicate.
#[test]
fn a_uniform_register_under_divergence() {
    ends(
        &desk(),
        "validate proofs/two_way_loop.ptx proofs/two_way_loop.cubin",
        NOT_PROVED,
    );
}

#[test]
fn launch_bounds_are_assumed_of_the_first_and_proved_of_the_second() {
    let desk = desk();
    let report = ends(
        &desk,
        "validate runs/required_block.ptx runs/required_block.sm_80.cubin",
        PROVED,
    );
    assert!(report.contains("a block is 128,1,1 threads"), "{report}");
    let both = "equiv proofs/ordering.cubin proofs/ordering.cubin";
    ends(
        &desk,
        &format!("{both} --kernel bounded --kernel-b unbounded"),
        PROVED,
    );
    ends(
        &desk,
        &format!("{both} --kernel unbounded --kernel-b bounded"),
        NOT_PROVED,
    );
}

#[test]
fn a_counterexample_is_defined_for_the_first_program() {
    let desk = desk();
    for name in ["local_array", "wmma_stride"] {
        let output = desk.try_run(&format!(
            "validate proofs/{name}.ptx proofs/{name}.cubin --timeout 2"
        ));
        assert!(
            NOT_REFUTED.contains(&output.code),
            "{}{}",
            output.stdout,
            output.stderr
        );
    }
    ends(
        &desk,
        "validate proofs/ordering.ptx proofs/ordering.cubin --kernel address",
        NOT_REFUTED,
    );
    ends(
        &desk,
        "validate runs/target_sm13.ptx proofs/target_sm13.cubin",
        NOT_REFUTED,
    );
}

#[test]
fn every_assumption_is_printed() {
    let report = ends(
        &desk(),
        "validate proofs/neighbours.ptx proofs/neighbours.cubin --assume param2~>~0",
        PROVED,
    );
    for words in [
        "no two threads of the PTX race",
        "aligned and in bounds",
        "--assume param2 > 0",
        "`lint`",
    ] {
        assert!(report.contains(words), "{report}");
    }
}

#[test]
fn a_maximum_in_an_unrolled_loop_is_no_minimum() {
    edit_is_noticed("idioms", "row_maximum", "R2, R7, !PT", "R2, R7, PT");
}

#[test]
fn a_partial_copy_reads_as_many_bytes() {
    edit_is_noticed("idioms", "half_filled", "[R2.64+0x8]", "[R2.64+0x4]");
}

#[test]
fn a_factor_that_lies_the_other_way_is_transposed() {
    edit_is_noticed(
        "idioms",
        "transposed_factor",
        "MOVM.16.MT88 R17, R12",
        "MOV R17, R12",
    );
}

#[test]
fn a_reciprocal_keeps_its_rounding() {
    edit_is_noticed(
        "idioms",
        "rounded_down",
        "FFMA.RM R5, R5, R0",
        "FFMA.RP R5, R5, R0",
    );
}

#[test]
fn a_difference_after_an_estimate_refutes_only_if_it_is_far_beyond_its_error() {
    let desk = desk();
    let listing = desk
        .run("disasm proofs/idioms.cubin --kernel sum_of_powers", 0)
        .stdout;
    for (old, new, verdict) in [
        ("R8, 0x1, 0x1f", "R8, 0x2, 0x1f", REFUTED),
        // This moves each power by a few ulps, which is what the estimate may do.
        ("R2, 0.125", "R2, 0.12500001", UNDECIDED),
    ] {
        assert!(listing.contains(old), "{listing}");
        desk.write("edited.sass", listing.replacen(old, new, 1));
        let pair = "equiv proofs/idioms.cubin edited.sass --kernel sum_of_powers --timeout 2";
        desk.run(pair, verdict[0]);
    }
}
