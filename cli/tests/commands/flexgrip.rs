//! Bare code, mapped memory, and FlexGripPlus's files.

use crate::Desk;

/// `MVI R1, 0x12345678`, two `MOV32 R2, R1` and `RET`, worked out from the G80's fields.
const HALVES: [u32; 6] = [
    0x1038_8005,
    0x0123_4567,
    0x1000_8208,
    0x1000_8208,
    0x3000_0003,
    0x0000_0780,
];

const INSTRUCTIONS: &str = r#"-- A banner: when 9 => instruction_out <= x"00000000";
entity TP_instructions is port(instruction_out : out std_logic_vector(31 downto 0)); end TP_instructions;
architecture arch of TP_instructions is
  constant TP_INSTRUCTIONS : integer := 6;
begin
  process(instruction_pointer_in) begin
    case instruction_pointer_in is
      when 0 => instruction_out <= x"10388005"; -- a comment that is wrong; RET
   when 1=>instruction_out<=X"01234567";
      -- when 2 => instruction_out <= x"ffffffff";
      when 3 => instruction_out <= x"10008208";
      when 2 => instruction_out <= x"10008208";
      when 4 => instruction_out <= x"30000003";
      when 5 => instruction_out <= x"00000780";
      when others => null;
    end case;
  end process;
end arch;
"#;

const BENCH: &str = r#"package pick_bench is
  constant BENCH_K_BLKX : std_logic_vector(15 downto 0) := x"0003";
  -- constant BENCH_K_BLKX : std_logic_vector(15 downto 0) := x"0020";
  constant BENCH_K_BLKY : std_logic_vector(15 downto 0) := x"0001";
  constant BENCH_K_BLKZ : std_logic_vector(15 downto 0) := x"0001";
  constant BENCH_K_GRDX : std_logic_vector(15 downto 0) := "0000000000000001";
  constant BENCH_K_GRDY : std_logic_vector(15 downto 0) := x"0001";
  constant BENCH_KREG0 : std_logic_vector(31 downto 0) := x"00000000";
  constant BENCH_KREG1 : std_logic_vector(31 downto 0) := x"0000000C";
  constant BENCH_KERNEL_PARAM_SIZE : std_logic_vector(3 downto 0) := x"2";
  constant BENCH_CMEMREG0 : std_logic_vector(7 downto 0) := x"a0";
  constant BENCH_CMEMREG1 : std_logic_vector(7 downto 0) := x"0b";
  constant BENCH_CMEM_PARAM_SIZE : std_logic_vector(5 downto 0) := "000100";
  constant READ_DATA_SIZE : std_logic_vector(17 downto 0) := "00" & x"0005";
end package;
"#;

const MIF: &str = "01\n00\n00\n00\n02\n00\n00\n00\n0f\n00\n00\nF0\n";
const LOG: &str = "00000 00000001\n00004 00000002\n00008 F000000F\n0000C 00000BA1\n00010 00000BA2\n00014 F0000BAF\n";
const PROGRAM: &str = "examples/flexgrip/offset.sass";

fn as_people_save_it(text: &str) -> [String; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.to_owned(),
        windows,
        text.to_uppercase().replace(' ', "\t"),
        format!("-- ours\n\n{}\n\n", text.to_lowercase()),
    ]
}

#[test]
fn an_instruction_memory_is_read_and_written() {
    let desk = Desk::new();
    let bytes = HALVES.map(u32::to_le_bytes).concat();
    for (text, name) in as_people_save_it(INSTRUCTIONS)
        .iter()
        .zip(["a.vhd", "a.VHD", "a.txt", "a.vhdl"])
    {
        desk.write(name, text);
        let texts: Vec<_> = desk
            .json(&format!("disasm {name}"), 0)
            .iter()
            .map(|line| line["text"].to_string())
            .collect();
        assert_eq!(
            texts.join(" "),
            r#""MVI R1, 0x12345678" "MOV32 R2, R1" "MOV32 R2, R1" "RET""#
        );
        desk.run(&format!("asm {name} --raw -o code.bin"), 0);
        assert_eq!(desk.read("code.bin"), bytes);
    }
    desk.write("a.sass", desk.run("disasm a.vhd", 0).stdout);
    desk.run("asm a.sass -o b.vhd", 0);
    let written = desk.text("b.vhd");
    for (index, half) in HALVES.iter().enumerate() {
        assert!(
            written.contains(&format!(
                "when {index} => instruction_out <= x\"{half:08x}\";"
            )),
            "{written}"
        );
    }
    assert!(
        written.contains("TP_INSTRUCTIONS : integer := 6;")
            && written.contains("-- 0000  MVI R1, 0x12345678;")
    );
    assert_eq!(desk.run("disasm b.vhd", 0).stdout, desk.text("a.sass"));
}

#[test]
fn words_of_two_lengths_are_laid_out_for_labels() {
    let desk = Desk::new();
    // `b0` is a barrier and no label. The target, 0x18, is at bit 11 in units of four bytes.
    let program =
        ".isa sm_10\nBAR.ARV.WAIT b0, 0xfff;\nBRA end;\nMOV32 R1, R2;\nMOV32 R1, R2;\nend: RET;";
    desk.write("a.sass", program);
    assert_eq!(
        desk.json("asm a.sass --raw -o a.bin", 0)[1]["word"],
        "0x0000078010003003"
    );

    desk.write("a.sass", program.replace("BRA end", "BRA R1"));
    let lines = desk.json("asm a.sass --raw -o a.bin", 2);
    let errors = lines.iter().filter(|line| line.get("error").is_some());
    assert_eq!(errors.map(|line| &line["line"]).collect::<Vec<_>>(), [3]);

    desk.write("a.sass", program.replacen("MOV32 R1, R2;", "", 1));
    assert!(
        desk.run("asm a.sass --raw -o a.bin", 0)
            .stderr
            .contains("a.sass:6: a word of 8 bytes")
    );
}

#[test]
fn a_damaged_file_is_refused_at_its_place() {
    let desk = Desk::new();
    for (old, new, cause) in [
        ("when 3", "when 2", "two arms for 2"),
        ("when 3", "when 7", "no arm for 3"),
        (":= 6", ":= 4", "a.vhd:4"),
        ("01234567", "0123456g", "a.vhd:9"),
    ] {
        desk.write("a.vhd", INSTRUCTIONS.replace(old, new));
        desk.refuses("disasm a.vhd", cause);
    }
    desk.write("a.vhd", INSTRUCTIONS);
    desk.refuses("disasm a.vhd --isa sm_75", "it is for sm_10");
    desk.refuses("asm examples/multiply.sass -o b.vhd", "is for sm_10");
    desk.write("a.mif", "00\n123\n");
    desk.refuses("run a.vhd --memory global:0=a.mif", "a.mif:2");
    desk.write("a.log", LOG.replace("00008", "00018"));
    desk.refuses(
        "run a.vhd --memory global:0=a.log",
        "expected the address 00008",
    );
    desk.write("b.vhd", BENCH.replace("K_GRDY", "K_GRDW"));
    desk.refuses("run a.vhd --launch b.vhd", "no constant BENCH_K_GRDY");
}

#[test]
fn a_run_takes_the_models_files_and_leaves_its_log() {
    let desk = Desk::new();
    desk.run(&format!("asm {PROGRAM} -o code.vhd"), 0);
    for (bench, memory) in as_people_save_it(BENCH).iter().zip(as_people_save_it(MIF)) {
        desk.write("bench.vhd", bench);
        desk.write("in.mif", memory);
        let saves = "--save-memory global:0=out.log --save-memory global:0=out.mif";
        desk.run(
            &format!("run code.vhd --launch bench.vhd --memory global:0=in.mif {saves}"),
            0,
        );
        assert_eq!(desk.text("out.log"), LOG);
        let rest = "A1\n0B\n00\n00\nA2\n0B\n00\n00\nAF\n0B\n00\nF0\n";
        assert!(
            desk.text("out.mif") == MIF.to_uppercase() + rest + &"00\n".repeat((256 << 10) - 24)
        );
    }
    let output = desk.run(
        "run code.vhd --launch bench.vhd --block 1 --memory global:0=in.mif --save-memory global:0=-",
        0,
    );
    assert!(
        output
            .stdout
            .starts_with("00000001 00000002 f000000f 00000ba1 00000000")
    );
}

#[test]
fn a_log_is_memory_and_a_launch_is_saved_for_the_model() {
    let desk = Desk::new();
    desk.write_words("k.bin", [0xba0]);
    let launch = "--block 3 --shared 24 --arg u32=0 --arg u32=12 --memory const1:0=k.bin --memory global:0=in.log";
    for log in as_people_save_it(&LOG.replace("00000BA", "uuuuuuu")) {
        desk.write("in.log", log);
        desk.run(
            &format!(
                "run {PROGRAM} {launch} --save-memory global:0=out.log --save-launch bench.vhd"
            ),
            0,
        );
        assert_eq!(desk.text("out.log"), LOG);
    }
    let bench = desk.text("bench.vhd");
    for declared in [
        r#"BENCH_K_BLKX : std_logic_vector(15 downto 0) := x"0003";"#,
        r#"BENCH_KREG1 : std_logic_vector(31 downto 0) := x"0000000c";"#,
        r#"BENCH_CMEMREG1 : std_logic_vector(7 downto 0) := x"0b";"#,
        r#"BENCH_KERNEL_GPRS : std_logic_vector(8 downto 0) := "000000100";"#,
        r#"BENCH_KERNEL_SHMEM_SIZE : std_logic_vector(31 downto 0) := x"00000018";"#,
    ] {
        assert!(bench.contains(declared), "{bench}");
    }
    desk.write("in.mif", MIF);
    let again = "--memory global:0=in.mif --save-memory global:0=again.log --save-launch again.vhd";
    desk.run(&format!("run {PROGRAM} --launch bench.vhd {again}"), 0);
    assert_eq!(
        (desk.text("again.log"), desk.text("again.vhd")),
        (LOG.to_owned(), bench)
    );
    desk.refuses(
        &format!("run {PROGRAM} --arg zeros=4 --save-launch b.vhd"),
        "32-bit numbers",
    );
}

#[test]
fn memory_is_mapped_on_any_isa() {
    let desk = Desk::new();
    desk.write("code.sass", "MOV R2, c[0x0][0x168];\nMOV R3, c[0x0][0x16c];\nLDG.E.SYS R0, [R2];\nIADD3 R0, R0, c[0x3][0x14], RZ;\nSTG.E.SYS [R2+0x4], R0;\nEXIT;\n");
    desk.run("asm code.sass --raw --isa sm_75 -o code.bin", 0);
    desk.write_words("data", [40, 0]);
    desk.write_words("constants", [1, 2]);
    let run = "run code.bin --raw --isa sm_75 --memory global:0x1004=data --memory const3:16=constants --arg u32=7";
    for engine in ["", "--reference"] {
        let output = desk.run(
            &format!("{run} {engine} --arg u64=0x1004 --save-memory global:4100=-"),
            0,
        );
        assert!(
            output.stdout.starts_with("00000028 0000002a\n"),
            "{}",
            output.stdout
        );
        for address in ["0x1000", "0x1008"] {
            let report = desk
                .json(&format!("{run} {engine} --arg u64={address}"), 1)
                .remove(0);
            assert_eq!(report["fault"]["kind"], "out_of_bounds");
        }
    }
    desk.refuses(&format!("{run} --memory global:0x1008=data"), "overlaps");
    desk.refuses(
        &format!("{run} --save-memory global:0=out"),
        "no --memory starts",
    );
    desk.refuses(&format!("{run} --memory local:0=data"), "global:0=FILE");
}

/// The threads that take a branch run first, and all of them run the instruction at which they
/// join.
#[test]
fn the_divergence_stack_joins_breaks_and_returns() {
    let desk = Desk::new();
    desk.write(
        "stack.sass",
        ".isa sm_10
        SHL R1, R0, 0x2;
        MVI R2, 0x0;
        MVI R3, 0x1;
        PBK done;
        again:
        ISET.C0 o[0x7f], R2, R0, GE;
        BRK C0.NE;
        IADD R2, R2, R3;
        BRA again;
        done:
        SSY join;
        LOP.AND.C1 o[0x7f], R0, R3;
        BRA C1.EQ, join;
        CAL.NOINC double;
        join:
        IADD.S R2, R2, R3;
        GST.U32 global14[R1], R2;
        RET;
        double:
        IADD R2, R2, R2;
        RET;",
    );
    desk.write_words("zeros", [0; 6]);
    for engine in ["", "--reference"] {
        let output = desk.run(
            &format!(
                "run stack.sass --block 6 --memory global:0=zeros --save-memory global:0=- {engine}"
            ),
            0,
        );
        assert!(
            output
                .stdout
                .starts_with("00000001 00000003 00000003 00000007 00000005 0000000b\n"),
            "{}",
            output.stdout
        );
    }
}

/// Lints one of the programs of `cli/tests/flexgrip/`, and gives the lines that have quirks.
fn quirky_lines(desk: &Desk) -> Vec<usize> {
    let hazards = desk.json("lint program.sass", 1);
    assert!(hazards.iter().all(|hazard| hazard["kind"] == "quirk"));
    let lines = hazards
        .iter()
        .map(|hazard| hazard["line"].as_u64().unwrap());
    lines.map(|line| line as usize).collect()
}

fn desk_with_recording(name: &str) -> Desk {
    let desk = Desk::new();
    for file in std::fs::read_dir(format!("tests/flexgrip/{name}")).unwrap() {
        let file = file.unwrap();
        desk.link(file.path(), file.file_name().to_str().unwrap());
    }
    desk
}

/// `expected.log` is the memory that FlexGripPlus 4.4 left under GHDL. Each store of these programs
/// fills one row of it, with the result of the lines since the store before.
#[test]
fn every_result_that_the_vhdl_gets_otherwise_has_a_quirk() {
    const INPUT_WORDS: usize = 64;
    const ROW_WORDS: usize = 32;
    for name in ["flags", "float_exact", "float_rounded", "integer"] {
        let desk = desk_with_recording(name);
        let options = desk.text("options");
        let memory = "--memory global:0=memory.bin --save-memory global:0=ours.log";
        desk.run(&format!("run program.sass {} {memory}", options.trim()), 0);
        let rows = |log: &str| -> Vec<String> {
            let text = desk.text(log);
            let words: Vec<&str> = text.lines().skip(INPUT_WORDS).collect();
            words.chunks(ROW_WORDS).map(<[&str]>::concat).collect()
        };
        let ours = rows("ours.log");
        let theirs = rows("expected.log");
        assert_ne!(ours, theirs, "{name}");

        let quirky = quirky_lines(&desk);
        let program = desk.text("program.sass");
        let mut row = 0;
        let mut has_quirk = false;
        for (index, line) in program.lines().enumerate() {
            has_quirk |= quirky.contains(&(index + 1));
            if line.trim().starts_with("GST") {
                assert!(
                    has_quirk || ours[row] == theirs[row],
                    "{name}:{}",
                    index + 1
                );
                row += 1;
                has_quirk = false;
            }
        }
    }
}

#[test]
fn lint_reports_a_quirk_only_where_the_fields_meet_it() {
    assert_eq!(quirky_lines(&desk_with_recording("grid")), [13]);
    let desk = Desk::new();
    for (code, status) in [
        ("IMAD32I.U16 R5, R7H, 0x18, R5", 0),
        ("IMAD32I.U16 R5, R15H, 0x18, R5", 1),
        ("IMAD32I.U16 R5, R16L, 0x18, R5", 0),
        ("LOP.AND R1, R2, R3", 0),
        ("LOP.AND R1, R2, ~R3", 1),
        ("LOP.AND.C0 R1, R2, R3", 1),
        ("I2I.U32.U16 R1, R2L", 0),
        ("I2I.S32.S16 R1, -R2L", 0),
        ("I2I.U32.S16 R1, R2L", 1),
        ("I2I.U16.U32 R1L, R2", 1),
        ("FMUL R1, R2, R3", 0),
        ("FMUL.TRUNC R1, R2, R3", 1),
        ("MOV R1, R2; {ends}", 1),
        ("MOV R1, R2; {ends}\nRET", 0),
        (".word 0xffffffffffffffff", 3),
    ] {
        desk.write("one.sass", format!(".isa sm_10\n{code}\n"));
        assert_eq!(desk.try_run("lint one.sass").code, status, "{code}");
    }
    let clean = desk.run(&format!("lint {PROGRAM}"), 0);
    assert!(clean.stderr.contains("misaligned"), "{}", clean.stderr);
}

#[test]
fn a_dry_run_saves_memory_as_it_starts() {
    let desk = Desk::new();
    desk.write_words("input", [1, 2, 0xf000_000f]);
    // A run would fault, since nothing is mapped where it stores.
    let launch = format!("run {PROGRAM} --arg u32=0 --arg u32=4096 --memory global:0=input");
    let saves = "--save-memory global:0=global_mem.mif --save-launch pick_bench.vhd";
    desk.run(&format!("{launch} {saves} --dry-run"), 0);
    assert_eq!(desk.text("global_mem.mif"), MIF.to_uppercase());
    assert!(desk.text("pick_bench.vhd").contains("00001000"));
    desk.refuses(&format!("{launch} --dry-run"), "needs --save");

    let buffers = "--arg buf=input --arg zeros=4 --save 0=- --save 1=-";
    let printed = desk.run(&format!("run {PROGRAM} {buffers} --dry-run"), 0);
    assert_eq!(printed.stdout, "00000001 00000002 f000000f\n00000000\n");
}
