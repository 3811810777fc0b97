//! `export hls`, on PTX that is written here. `tools/hls.py` tries clang's.

use serde_json::Value;

use crate::Desk;

const BUILD: &str = "cd design && cc -std=c99 -O1 -Wall -Wextra -Werror kernel.c testbench.c -lm -o bench";

/// `%in` and `%out` point to the thread's word of each buffer, and `%own` to its word of shared memory.
fn write(desk: &Desk, body: &str) {
    desk.write(
        "k.ptx",
        format!(
            ".version 7.0\n.target sm_70\n.address_size 64
            .func (.reg .b32 y) twice(.reg .b32 x) {{ add.u32 y, x, x; ret; }}
            .func endless() {{ call endless; ret; }}
            .entry k(.param .u64 a, .param .u64 b, .param .u64 n) {{
              .reg .b32 %r<8>, %t, %own; .reg .b64 %d<4>, %in, %out; .reg .pred %p;
              .shared .align 4 .b8 tile[256];
              mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 64, %t; mul.wide.u32 %d0, %r0, 4;
              ld.param.u64 %in, [a]; add.u64 %in, %in, %d0; ld.param.u64 %out, [b]; add.u64 %out, %out, %d0;
              mov.u32 %own, tile; mad.lo.u32 %own, %t, 4, %own;
              {body}
              ret;
            }}"
        ),
    );
}

/// For three blocks of 64 threads, whose input counts up from 0.
fn computes(body: &str, expected: impl Fn(u32) -> u32) -> Value {
    let desk = Desk::new();
    write(&desk, body);
    desk.write("in.bin", Vec::from_iter((0..192u32).flat_map(u32::to_le_bytes)));
    let summary = desk
        .json(
            "export hls k.ptx -o design --grid 3 --block 64 --arg buf=in.bin --arg zeros=768 --arg u64=8",
            0,
        )
        .remove(0);
    assert!(desk.shell(&format!("{BUILD} && ./bench")).starts_with("PASS"));
    assert_eq!(
        desk.read("design/param1.out"),
        Vec::from_iter((0..192).map(expected).flat_map(u32::to_le_bytes)),
        "{body}"
    );
    desk.write("design/param1.expected", [1; 768]);
    assert!(desk.shell("! design/bench design").starts_with("FAIL: byte 0 of param1"));
    summary
}

#[test]
fn values_live_across_barriers_in_a_loop() {
    let swap = "ld.global.u32 %r1, [%in]; mov.u32 %r2, 1; xor.b32 %r3, %own, 4;
        again: st.shared.u32 [%own], %r1; bar.sync 0; ld.shared.u32 %r4, [%r3]; bar.sync 0;
        call (%r5), twice, (%r4); add.u32 %r1, %r5, %r2; add.u32 %r2, %r2, 1; setp.le.u32 %p, %r2, 3; @%p bra again;
        st.global.u32 [%out], %r1;";
    assert_eq!(computes(swap, |i| 8 * (i ^ 1) + 4 + 4 + 3)["phases"], 3);
    let vote = "setp.ge.u32 %p, %t, 48; @%p ret; setp.lt.u32 %p, %t, 5; bar.red.popc.u32 %r1, 0, %p; st.global.u32 [%out], %r1;";
    computes(vote, |i| if i % 64 < 48 { 5 } else { 0 });
}

#[test]
fn a_burst_takes_what_is_contiguous_and_leaves_the_rest() {
    let mirrored = "bar.sync 0; xor.b32 %r3, %own, 252; ld.shared.u32 %r4, [%r3]; st.global.u32 [%out], %r4;";
    let guarded = format!(
        "mov.u32 %r1, 7; setp.ne.u32 %p, %t, 20; @%p ld.global.u32 %r1, [%in]; st.shared.u32 [%own], %r1; {mirrored}"
    );
    assert_eq!(computes(&guarded, |i| if i % 64 == 43 { 7 } else { i ^ 63 })["bursts"], 1);
    let overwritten = format!(
        "ld.global.u32 %r1, [%in]; st.shared.u32 [%own], %r1; setp.eq.u32 %p, %t, 20; @%p st.shared.u32 [%own], 7; {mirrored}"
    );
    assert_eq!(computes(&overwritten, |i| if i % 64 == 43 { 7 } else { i ^ 63 })["bursts"], 1);
    // Ten rounds fill the same word, and only the first eight have a burst.
    let again = format!(
        "mov.u32 %r2, 0; top: ld.global.u32 %r1, [%in]; st.shared.u32 [%own], %r1; ld.param.u64 %in, [a]; mul.wide.u32 %d1, %t, 4;
        add.u64 %in, %in, %d1; add.u32 %r2, %r2, 1; setp.lt.u32 %p, %r2, 10; @%p bra top; {mirrored}"
    );
    assert_eq!(computes(&again, |i| (i % 64) ^ 63)["bursts"], 1);
    let seen = format!(
        "ld.global.u32 %r1, [%in]; st.shared.u32 [%own], %r1; ld.shared.u32 %r2, [%own]; add.u32 %r2, %r2, 1; st.shared.u32 [%own], %r2; {mirrored}"
    );
    assert_eq!(computes(&seen, |i| (i ^ 63) + 1)["bursts"], 0);
}

#[test]
fn a_pointer_may_be_to_one_of_several_memories() {
    let either = "st.shared.u32 [%own], 900; cvt.u64.u32 %d1, %own; cvta.shared.u64 %d1, %d1; setp.lt.u32 %p, %t, 9; selp.b64 %d1, %d1, %in, %p;
        ld.u16 %r1, [%d1]; atom.global.add.u32 %r2, [%out], %r1;";
    assert_eq!(computes(either, |i| if i % 64 < 9 { 900 } else { i })["cores"], 1);
}

#[test]
fn with_no_launch_the_bench_gets_one() {
    let desk = Desk::new();
    write(&desk, "ld.global.f32 %r1, [%in]; sqrt.rn.f32 %r1, %r1; st.global.f32 [%out], %r1;");
    desk.run("export hls k.ptx --kernel k -o design --cores 3", 0);
    assert!(desk.shell(&format!("{BUILD} && ./bench")).starts_with("PASS"));
    for wanted in [
        "m_axi port=param0",
        "const uint32_t *param0, uint32_t *param1, uint64_t param2",
        "limit=3",
        "HLS PIPELINE",
        "HLS UNROLL",
    ] {
        assert!(desk.text("design/kernel.c").contains(wanted), "{wanted}");
    }
}

#[test]
fn what_cannot_be_synthesized_is_named() {
    let desk = Desk::new();
    for (body, cause) in [
        (
            "shfl.sync.bfly.b32 %r1, %t, 1, 31, -1;",
            "k.ptx:12: `shfl.sync.bfly.b32 %r1, %t, 1, 31, -1` cannot be synthesized",
        ),
        ("call endless;", "it is recursive"),
        ("bar.sync 1, 32;", "part of the block"),
        ("add.rz.f32 %r1, %t, %t;", "rounding toward zero"),
        ("ld.global.u64 %d1, [%in]; ld.global.u32 %r1, [%d1];", "no pointer parameter"),
        ("ld.global.u32 %r1, [%in]; st.global.u64 [%out], %in;", "stores a pointer into param0"),
        (
            "ld.param.u64 %d1, [n]; add.u64 %out, %out, %d1; st.global.u32 [%out], %t;",
            "give a launch with --arg",
        ),
    ] {
        write(&desk, body);
        desk.refuses("export hls k.ptx -o design", cause);
    }
    assert!(!desk.path("design").exists());
    desk.refuses("export hls kernels/sm_75.cubin -o design", "it is not PTX");
}
