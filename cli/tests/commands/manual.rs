//! `explain`, `disasm --explain` and `view`. The site's scripts are tested in `manual/browser/`.

use crate::Desk;

#[test]
fn explain_has_all_that_the_three_xmad_multiply_needs() {
    let text = Desk::new().run("explain XMAD.PSL.CBCC", 0).stdout;
    let product = format!("R0 = {:#010x}", 0x0002_0003u32.wrapping_mul(0x0005_0007) + 0x000b_000d);
    for wanted in [
        "sm_50",
        "moves the product up 16 bits",
        "replaces the high half of the result",
        "Takes the factor from the high 16 bits",
        "base = R3 + (R2 << 16)\n  R0 = (product << 16) + base",
        "50..53  mode          CBCC",
        "Cycles to wait",
        "XMAD.MRG x, a, b.H1, RZ;",
        "a is R2 = 0x00020003, b is R3 = 0x00050007, c is R4 = 0x000b000d",
        &product,
    ] {
        assert!(text.contains(wanted), "no {wanted:?} in\n{text}");
    }
    assert!(!text.contains('\x1b'));
}

#[test]
fn explain_takes_text_as_people_paste_it() {
    let desk = Desk::new();
    for (query, isa, text) in [
        ("xmad.cbcc.psl", "sm_61", "XMAD.PSL.CBCC R0, R1, R2, R3"),
        ("ISETP.GE --isa sm_75", "sm_75", "ISETP.GE.AND P0, P1, R0, R1, P2"),
        ("STG.E.64 --isa sm_50", "sm_50", "STG.E.64 [R0], R2"),
        ("mov", "ptx", "mov.u32 %r0, %r1"),
        ("0x5b10019000270100", "sm_61", "XMAD.PSL.CBCC R0, R1, R2, R3"),
        ("/*~0x0000000300007802~*/~/*~0x000fe20000000f00~*/", "sm_120", "MOV R0, 0x3"),
        ("/*0010*/~@P0~IADD3~R1,R2,-R3,RZ~;~/*~0x0~*/ --isa sm_75", "sm_75", "@P0 IADD3 R1, R2, -R3, RZ"),
        ("MOVE --spec examples/pico", "pico", "MOVE R0, R1"),
    ] {
        let found = &desk.json(&format!("explain {query}"), 0)[0];
        assert_eq!([&found["isa"], &found["text"]], [isa, text]);
    }
    desk.refuses("explain XMDA", "did you mean `XMAD`?");
    desk.refuses("explain XMAD.CBC", "did you mean `.CBCC`?");
    desk.refuses("explain XMAD.CLO.CHI", "together");
    desk.refuses("explain 0xdeadbeef", "does not define");
}

#[test]
fn an_explained_listing_still_assembles() {
    let desk = Desk::new();
    let [plain, explained] =
        ["", "--explain"].map(|flag| desk.run(&format!("disasm kernels/sm_75.cubin {flag}"), 0).stdout);
    assert!(explained.contains("// R1 = constant(0, 0x28, 32)"));
    let [plain, explained] = [plain, explained].map(|listing| {
        desk.write("listing.sass", listing);
        desk.run("asm listing.sass --raw", 0).stdout
    });
    assert_eq!(plain, explained);
}

#[test]
fn the_ulea_page_has_all_of_the_table() {
    let desk = Desk::new();
    desk.run("view -o site --isa sm_75", 0);
    let page = desk.text("site/isa/sm_75/ULEA.html");
    let rows: Vec<Vec<&str>> = include_str!("../../../ci/tests/ulea.tsv")
        .lines()
        .filter(|row| row.starts_with("ULEA"))
        .map(|row| row.split('\t').collect())
        .collect();
    assert_eq!(rows.len(), 8);
    for row in rows {
        let form = page.split("<section").find(|form| form.contains(&format!(">{}<", row[2]))).expect(row[2]);
        assert!(
            form.contains(&format!(">{}<", row[0])) && form.contains(&format!(">{}<", row[1])),
            "{}",
            row[0]
        );
        for bits in row[4].split(' ').map(|field| field.split_once('@').unwrap().1) {
            assert!(form.contains(&format!(" @ {bits}<")), "{} lacks {bits}", row[0]);
        }
        let fixed: Vec<&str> = row[3].split(' ').map(|fixed| fixed.split_once('=').unwrap().1).collect();
        let expected = format!(
            "0..12 = {}, 73..75 = {}, 80 = {}, 91 = 1",
            fixed[0],
            if fixed[2] == "1" { 2 } else { 0 },
            fixed[3]
        );
        assert!(
            form.contains(&expected) && form.contains(">stall<") && form.contains("UR0 = sum[0..32]"),
            "{form}"
        );
    }
    assert!(
        page.contains(".SX32")
            && page.contains("let shifted = wide &lt;&lt; shift;")
            && page.contains("ulea_shift_and_add")
    );
}

#[test]
fn view_replaces_its_own_files_and_no_others() {
    let desk = Desk::new();
    desk.run("view -o site", 0);
    desk.write("site/notes.txt", "mine");
    desk.run("view -o site --spec examples/pico", 0);
    assert!(desk.path("site/isa/pico/ADD.html").exists() && !desk.path("site/isa/sm_50/XMAD.html").exists());
    assert_eq!(desk.text("site/notes.txt"), "mine");
    desk.refuses("view -o .", "is not a site");
}
