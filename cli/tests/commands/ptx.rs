//! What the reader of PTX owns: declarations, scopes, literals, calls and errors.

use serde_json::json;

use crate::Desk;

const HEADER: &str = ".version 8.8\n.target sm_80\n.address_size 64\n";

/// A kernel `k` whose body starts on line 5 of the file if `declarations` has one line. It sets `r` from `t`, the
/// thread's index.
fn module(declarations: &str, body: &str) -> String {
    format!(
        "{HEADER}{declarations} .entry k(.param .u64 out) {{ .reg .b32 r, t; .reg .b64 a; .reg .pred p; mov.u32 t, %tid.x;
        {body}
        ld.param.u64 a, [out]; mad.wide.u32 a, t, 4, a; st.global.u32 [a], r; }}"
    )
}

#[track_caller]
fn gives(text: &str, expected: [u32; 4]) {
    let desk = Desk::new();
    desk.write("k.ptx", text);
    for engine in ["", "--reference"] {
        desk.run(&format!("run k.ptx --kernel k --block 4 --arg zeros=16 --save 0=out.bin {engine}"), 0);
        assert_eq!(desk.read("out.bin"), expected.map(u32::to_le_bytes).concat(), "{engine}");
    }
}

#[test]
fn literals_and_constant_expressions() {
    for (statement, expected) in [
        ("mov.u32 r, 010 + 0b11 * 0x10 - (1 << 2);", 52),
        ("mov.u32 r, -1 < 0U ? 1 : 7 / 2 == 3 ? WARP_SZ : 3;", 32),
        ("mov.f32 r, 1.5e+0 * 2.;", 0x4040_0000),
        ("mov.f32 r, 0d3FF0000000000000;", 0x3f80_0000),
        ("mov.b32 r, 0f7FC00001;", 0x7fc0_0001),
        ("add.f32.ftz.rn r, -.5, 0f3F800000;", 0x3f00_0000),
        ("fns.b32 r, 0xaaaaaaaa, 3, 2;", 5),
        ("fns.b32 r, 0xaaaaaaaa, 2, -1;", 1),
        ("vadd4.u32.u32.u32 r.b10, t.b7654, 0x01020304, 0x7777ffff;", 0x7777_0608),
    ] {
        gives(&module("", statement), [expected; 4]);
    }
}

#[test]
fn scopes_and_vectors() {
    let body = "mov.u32 r, t; { .reg .b32 r; over: mov.u32 r, 9; } { bra over; trap; over: }
        .reg .v2 .b32 v; mov.b64 v, 0x500000002; mad.lo.u32 r, r, v.y, v.x;";
    gives(&module("", body), [2, 7, 12, 17]);
}

#[test]
fn marks_line_ends_and_tabs_change_nothing() {
    let text = module(".file 1 \"a//b{.cu\" /* } */", ".loc 1 2 3\n mov.u32 r, t; // {");
    gives(&format!("\u{feff}{}", text.replace('\n', "\r\n").replace(' ', "\t")), [0, 1, 2, 3]);
}

#[test]
fn variables_have_their_initial_values() {
    let declarations = ".const .u16 c[2][2] = {{1}, {30, 4}}; .global .u32 g[] = {500, 6000};
        .global .u64 pointers[2] = {generic(c) + 4, generic(g) + 4};
        .shared .u32 s; .extern .shared .align 16 .b8 dynamic[];";
    let body =
        ".reg .b64 x, y; ld.global.v2.u64 {x, y}, [pointers]; ld.u16 {r}, [x]; .reg .b32 n; ld.u32 n, [y];
        add.u32 r, r, n; st.u32 [s], r; ld.shared.u32 r, [s]; mov.u32 n, dynamic; add.u32 r, r, n;";
    gives(&module(declarations, body), [6046; 4]);
}

#[test]
fn functions_recurse_with_parameters_in_registers() {
    let sum = ".func (.reg .u32 total) sum(.reg .u32 n) {
        .reg .pred odd, last; .reg .u32 less; .local .u32 kept;
        st.local.u32 [kept], n; and.b32 less, n, 1; setp.ne.u32 odd, less, 0; setp.eq.u32 last, n, 0;
        mov.u32 total, 0; sub.u32 less, n, 1;
        @!last call (total), sum, (less);
        ld.local.u32 less, [kept]; @odd add.u32 total, total, less; }";
    gives(&module(sum, "mul.lo.u32 r, t, 40; call (r), sum, (r);"), [0, 400, 1600, 3600]);
}

#[test]
fn tables_pick_labels_and_functions() {
    let functions = ".func (.param .b32 y) twice(.param .b32 x) {
            .reg .b32 n; ld.param.b32 n, [x]; add.u32 n, n, n; st.param.b32 [y], n; ret; }
        .func (.param .b32 y) seven(.param .b32 x) { st.param.b32 [y], 7; ret; }
        .global .u64 table[2] = {twice, seven};";
    let body = "and.b32 r, t, 1; mov.u64 a, table; mad.wide.u32 a, r, 8, a; ld.global.u64 a, [a];
        { .param .b32 x, y; st.param.b32 [x], t; shape: .callprototype (.param .b32 _) _ (.param .b32 _);
          call (y), a, (x), shape; ld.param.b32 r, [y]; }
        list: .branchtargets L0, L<2>, L1; brx.idx t, list;
        L0: add.u32 r, r, 100; L1:";
    gives(&module(functions, body), [100, 107, 4, 7]);
}

#[test]
fn alloca_lasts_until_the_return() {
    let function = ".func (.reg .u32 y) f(.reg .u32 x) { .reg .b64 m; alloca.u64 m, 3000, 16;
        st.local.u32 [m+2996], x; ld.local.u32 y, [m+2996]; ret; }";
    gives(&module(function, "call (r), f, (t); call (r), f, (r);"), [0, 1, 2, 3]);
}

#[test]
fn collectives_wait_for_their_members() {
    let late = "setp.lt.u32 p, t, 2; mov.u32 r, t; @p bra detour;
        back: shfl.sync.bfly.b32 r, r, 3, 31, 15; bra done; detour: add.u32 r, r, 10; bra back; done:";
    gives(&module("", late), [3, 2, 11, 10]);
    let apart = "setp.lt.u32 p, t, 2; @p bra other;
        shfl.sync.bfly.b32 r, t, 3, 31, 15; shfl.sync.bfly.b32 r, r, 2, 31, 15; bra done;
        other: shfl.sync.bfly.b32 r, 50, 3, 31, 15; shfl.sync.bfly.b32 r, r, 2, 31, 15; done:";
    gives(&module("", apart), [50, 50, 3, 2]);
    let never =
        "setp.lt.u32 p, t, 2; mov.u32 r, 9; @!p bra skip; vote.sync.ballot.b32 r, p, 15; skip: bar.sync 0;";
    gives(&module("", never), [3, 3, 9, 9]);
}

#[test]
fn an_unreadable_statement_stops_only_a_run_that_reaches_it() {
    let desk = Desk::new();
    for (statement, cause) in [
        ("frobnicate.u32 r, t;", "no instruction `frobnicate`"),
        ("add.u32 r, %r1, 1;", "`%r1` is not declared"),
        ("mov.u32 r, 1 / 0;", "divides by zero"),
        ("mov.u32 r, , t;", "not an instruction"),
    ] {
        let text = module("", statement);
        desk.write("k.ptx", &text);
        let stop = &desk.json("run k.ptx --arg zeros=4", 3)[0]["unsupported"];
        let message = stop["message"].as_str().unwrap();
        assert!(message.starts_with("k.ptx:5: cannot run") && message.contains(cause), "{message}");
        assert_eq!(stop["offset"], 1);
        desk.write("k.ptx", text + ".entry sound() { ret; }");
        desk.run("run k.ptx --kernel sound", 0);
    }
}

#[test]
fn a_fault_shows_the_statement_as_written() {
    let desk = Desk::new();
    desk.write("k.ptx", module(".func f() { ret; }", "call f; ld.global.u32 r, [a + 4];"));
    let fault = &desk.json("run k.ptx --arg zeros=4", 1)[0]["fault"];
    assert_eq!(json!([fault["offset"], fault["text"]]), json!([2, "ld.global.u32 r, [a + 4]"]));
}

#[test]
fn a_malformed_module_is_refused_with_its_place() {
    let desk = Desk::new();
    for (declarations, cause) in [
        (".global .u32 x", "expected"),
        (".global .u33 x;", "`.u33` is not a type"),
        (".global .u32 x[2] = {1, 2, 3};", "3 values are given for 2 places"),
        (".global .b8 x[1 << 40];", "a variable has at most"),
        (".global .u32 x, x;", "declared twice"),
        (".global .align 3 .u32 x;", "a power of two"),
        ("/*", "never ends"),
        (".func f() {", "never closed"),
        (&"{".repeat(100_000), "nest more than 64 deep"),
    ] {
        desk.write("k.ptx", module(declarations, ""));
        desk.refuses("run k.ptx --arg zeros=4", cause);
        desk.refuses("run k.ptx --arg zeros=4", "k.ptx:4");
    }
}
