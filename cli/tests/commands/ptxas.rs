//! `conform ptxas`, with faults planted in the spec and in the compiler.

use std::process::Command;

use crate::Desk;
use crate::conform::assert_shards_merge;

pub const WRONG_POPC: &str = "isa wrong: sm_75 { extend instr POPC { does { d = 33; } } }";

#[test]
fn a_missing_compiler_is_undecided() {
    assert!(Desk::new().run("conform ptxas --tool ./missing", 3).stderr.contains("cannot run ./missing"));
}

#[test]
#[ignore = "needs ptxas"]
fn a_fault_in_the_spec_is_not_blamed_on_the_optimiser() {
    let desk = Desk::new();
    desk.write("wrong.isa", WRONG_POPC);
    for case in desk.json("conform ptxas --spec wrong.isa --only popc,brev", 1) {
        assert_eq!(
            case["status"] == "fail",
            case["id"].as_str().unwrap().starts_with("wrong/popc"),
            "{case}"
        );
        assert!(case["message"].as_str().is_none_or(|message| message.contains("either ptxas or the spec")));
    }
}

#[test]
#[ignore = "needs ptxas"]
fn a_fault_in_the_optimiser_is_blamed_shrunk_and_saved() {
    let desk = Desk::new();
    // No operation alone has a branch, so only programs can meet this.
    desk.write_script("faulty", "#!/bin/sh\n[ \"$2\" = -O3 ] && sed -i 's/setp.ge.s32 %test/setp.gt.s32 %test/' \"$4\"\nexec ptxas \"$@\"\n");
    let cases =
        desk.json("conform ptxas --isa sm_75 --count 0 --programs 48 --tool ./faulty --reproducers found", 1);
    let messages = cases
        .iter()
        .filter_map(|case| case["message"].as_str())
        .filter(|message| message.contains("bra again"));
    let shortest = messages
        .map(|message| message.split("in thread").next().unwrap())
        .min_by_key(|message| message.len())
        .unwrap();
    assert!(shortest.starts_with("ptxas miscompiles") && shortest.lines().count() <= 10, "{shortest}");

    let saved = std::fs::read_dir(desk.path("found")).unwrap().map(|entry| entry.unwrap().path());
    let mut texts = saved
        .filter(|path| path.extension().unwrap() == "ptx")
        .map(|path| std::fs::read_to_string(path).unwrap());
    let text = texts.find(|text| text.contains("bra again")).unwrap();
    let [_, of_ptx, of_cubin] = follow(&text.replace("// ptxas -", "// ../faulty -"), &desk.path("found"));
    assert!(!of_ptx.is_empty() && of_ptx.len() == of_cubin.len() && of_ptx != of_cubin);
}

/// What the three commands at the top of a reproducer print.
fn follow(reproducer: &str, folder: &std::path::Path) -> [Vec<u8>; 3] {
    let comment = Vec::from_iter(reproducer.lines().map_while(|line| line.strip_prefix("//")));
    comment.last_chunk().unwrap().map(|line| {
        let line = line.replace("sassure run", &format!("{} run", env!("CARGO_BIN_EXE_sassure")));
        Command::new("sh").args(["-c", &line]).current_dir(folder).output().unwrap().stdout
    })
}

#[test]
#[ignore = "needs ptxas"]
fn a_program_that_passes_has_compared_something() {
    let cases = Desk::new().json("conform ptxas --isa sm_75 --count 0 --programs 21", 0);
    assert!(
        cases.len() == 21 && cases.iter().all(|case| case["comparisons"].as_u64() > Some(0)),
        "{cases:?}"
    );
}

#[test]
#[ignore = "needs ptxas"]
fn shards_of_operations_and_programs_merge() {
    assert_shards_merge(&Desk::new(), "conform ptxas --isa sm_75 --only popc,clz,brev --programs 4", 0);
}

#[test]
#[ignore = "needs ptxas"]
fn the_listed_miscompiles_still_happen() {
    let (desk, mut count) = (Desk::new(), 0);
    for entry in std::fs::read_dir("../examples/miscompiles").unwrap() {
        let (path, copy) = (entry.unwrap().path(), "case.ptx");
        let (name, text) =
            (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        let setting =
            |key: &str| text.lines().find_map(|line| line.strip_prefix(&format!("// {key}: "))).unwrap();
        desk.write(copy, &text);
        let arch = text.lines().find_map(|line| line.strip_prefix(".target ")).unwrap();
        let result = |file: &str| {
            let code = desk
                .try_run(&format!(
                    "run {file} --block 1 --arg zeros=4 {} --save 0=out.bin",
                    setting("arguments")
                ))
                .code;
            if code == 0 {
                format!("{:#x}", u32::from_le_bytes(desk.read("out.bin").try_into().unwrap()))
            } else {
                "a fault".to_owned()
            }
        };
        assert_eq!(result(copy), setting("PTX gives"), "{name}");
        for level in ["-O0", "-O3"] {
            let status = Command::new("ptxas")
                .args(["-arch", arch, level, copy, "-o", "case.cubin"])
                .current_dir(desk.path(""))
                .status();
            assert!(status.unwrap().success());
            assert_eq!(result("case.cubin"), setting(&format!("{level} gives")), "{name} {level}");
        }
        count += 1;
    }
    assert!(count >= 3);
}
