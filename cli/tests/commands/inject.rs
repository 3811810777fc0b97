//! `inject`

use serde_json::{Value, json};

use crate::Desk;

/// Each register is written once, and the share of its bits that reach the output can be counted.
const KNOWN: &str = ".isa sm_10
    SHL R4, R0, 0x2;
    MVI R1, 0x12345678;
    MVI R3, 0xff;
    LOP.AND R2, R1, R3;
    MVI R5, 0x1;
    GST.U32 global14[R4], R2;
    RET;";
const ON_KNOWN: &str = "inject known.sass --block 32 --memory global:0=zeros";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("known.sass", KNOWN);
    desk.write_words("zeros", [0; 32]);
    desk.write_words("floats", (0..64).map(|i| (i as f32 / 3.0).to_bits()));
    desk.write_words("weights", [0.7f32, -5.0].map(f32::to_bits));
    desk
}

#[track_caller]
fn contains(row: &Value, prefix: &str, share: f64) {
    let [low, high] = ["low", "high"].map(|end| row[format!("{prefix}{end}")].as_f64().unwrap());
    assert!(low <= share && share <= high && high - low < 0.1, "{share} in {row}");
}

#[test]
fn the_intervals_contain_the_vulnerability_that_analysis_gives() {
    let desk = desk();
    // R1 matters under the mask 0xff, and R3 under 0x12345678, which has 13 ones; 21 of its 31 pairs of
    // adjacent bits hold a one.
    // A changed address always leaves its thread's word unwritten; a stuck one does if the bit was otherwise.
    for (model, shares) in [
        ("bit", [8.0 / 32.0, 1.0, 13.0 / 32.0, 1.0, 0.0]),
        ("two-bits", [8.0 / 31.0, 1.0, 21.0 / 31.0, 1.0, 0.0]),
        ("random", [255.0 / 256.0, 1.0, 1.0 - 1.0 / 8192.0, 1.0, 0.0]),
        ("zero", [1.0, 1.0, 1.0, 31.0 / 32.0, 0.0]),
        ("stuck-at-0", [4.0 / 32.0, 4.0 / 32.0, 4.0 / 32.0, 2.5 / 32.0, 0.0]),
        ("stuck-at-1", [4.0 / 32.0, 28.0 / 32.0, 9.0 / 32.0, 29.5 / 32.0, 0.0]),
    ] {
        let summary = desk
            .json(&format!("{ON_KNOWN} --faults 10000 --model {model} --confidence 99.9"), 0)
            .pop()
            .unwrap();
        contains(&summary, "", shares.iter().sum::<f64>() / 5.0);
        for (index, share) in shares.into_iter().enumerate() {
            assert_eq!(summary["registers"][index]["register"], format!("R{}", index + 1));
            contains(&summary["registers"][index], "", share);
        }
        if model == "bit" {
            // Only five bits of an address keep it aligned and in bounds.
            assert_eq!(summary["instructions"][0]["text"], "SHL R4, R0, 0x2");
            contains(&summary["instructions"][0], "sdc_", 5.0 / 32.0);
            let counts = ["masked", "sdc", "detected"].map(|key| summary[key].as_u64().unwrap());
            assert_eq!(counts.iter().sum::<u64>(), 10000);
        }
    }
}

#[test]
fn a_tolerance_masks_small_errors_and_only_outputs_count() {
    let desk = desk();
    let summary = |options: &str| {
        desk.json(&format!("{ON_KNOWN} --faults 4000 --only lop {options}"), 0).pop().unwrap()
    };
    // The result is 120, and a flip of one of its four low bits moves it by 8 at most.
    let near = summary("--elements u32 --tolerance 0.1");
    contains(&near, "", 28.0 / 32.0);
    assert_eq!(near["tolerated"], near["masked"]);
    contains(&summary("--elements u32 --absolute-tolerance 256"), "", 23.0 / 32.0);
    contains(&summary("--compare 0..32 --compare 0x7c..0x80"), "", 9.0 / 32.0);
    assert_eq!(summary("")["sdc"], 4000);
}

#[test]
fn hangs_predicates_shared_memory_and_words_are_told_apart() {
    let desk = desk();
    desk.write("loop.sass", ".isa sm_10\nMVI R1, 0x3;\nagain:\nIADD32I R1, R1, 0xffffffff;\nISET.C0 o[0x7f], R1, R124, NE;\nBRA C0.NE, again;\nRET;");
    // Three steps a round leave room for 332 rounds: the counter may gain any of its bits up to the eighth.
    for trial in desk.json("inject loop.sass --only mvi --faults 200", 0).split_last().unwrap().1 {
        let bit = u32::from_str_radix(&trial["flipped"].as_str().unwrap()[2..], 16).unwrap().ilog2();
        assert_eq!(trial["outcome"], if bit <= 8 { "masked" } else { "hang" }, "{trial}");
    }
    let summary = desk.json("inject loop.sass --target predicate", 0).pop().unwrap();
    assert_eq!(
        Vec::from_iter(summary["registers"].as_array().unwrap().iter().map(|row| &row["register"])),
        ["C0"]
    );

    // Only the parameter is read from shared memory, and only the first instruction runs before that.
    desk.write("shared.sass", ".isa sm_10\nMVI R1, 0x0;\nMOV R2, g[0x4];\nGST.U32 global14[R1], R2;\nRET;");
    let on_shared = "inject shared.sass --shared 32 --arg u32=5 --memory global:0=zeros";
    for trial in desk.json(&format!("{on_shared} --target shared"), 0).split_last().unwrap().1 {
        assert_eq!(trial["outcome"] == "sdc", trial["address"] == 16 && trial["offset"] == 0, "{trial}");
    }
    let words = desk.json(&format!("{ON_KNOWN} --target instruction --only mvi"), 3);
    let outcome = |offset: u64, bit: u32| {
        let is_it =
            |trial: &&Value| trial["offset"] == offset && trial["flipped"] == format!("{:#x}", 1u64 << bit);
        words.iter().find(is_it).map(|trial| trial["outcome"].clone())
    };
    // Bit 16 is an immediate's lowest and bit 40 its thirteenth; bit 0 makes the word a short one.
    assert_eq!(json!([outcome(8, 16), outcome(8, 40), outcome(8, 0)]), json!(["sdc", "masked", "undecided"]));
}

#[test]
fn shortcuts_and_replays_give_the_results_of_full_runs() {
    let desk = desk();
    let mirror = "--kernel mirror --grid 3 --block 64 --arg buf=floats --symbol weights=weights";
    let calls = "--kernel calls --grid 2 --block 40 --arg zeros=160 --arg u32=3";
    let greet = "kernels/linked_lineinfo.cubin --kernel greet --block 2 --arg i32=1 --arg f32=2".to_owned();
    let files = ["sm_50.cubin", "sm_120.cubin", "kernels.ptx"].into_iter();
    for launch in
        files.flat_map(|file| [mirror, calls].map(|launch| format!("kernels/{file} {launch}"))).chain([greet])
    {
        for (options, applies) in [
            ("--model random", true),
            ("--target register-file", true),
            ("--target register-file --model stuck-at-1", true),
            ("--target predicate", launch.contains("calls")),
            ("--target shared", launch.contains("mirror")),
            ("--target instruction", !launch.contains("ptx")),
        ] {
            let command = format!("inject {launch} {options} --faults 150 --json");
            let fast = desk.try_run(&command);
            assert!(!applies || [0, 3].contains(&fast.code), "{command}\n{}", fast.stderr);
            assert_eq!(
                fast.stdout,
                desk.try_run(&format!("{command} --from-start --threads 1")).stdout,
                "{command}"
            );
            let trials = fast.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let mut seen = Vec::new();
            for trial in trials.take(150).filter(|trial| {
                !seen.contains(&trial["outcome"]) && {
                    seen.push(trial["outcome"].clone());
                    true
                }
            }) {
                let replay = desk.try_run(&format!("{command} --replay {}", trial["index"])).stdout;
                let replay: Value = serde_json::from_str(&replay).unwrap();
                let keys = ["outcome", "cause", "offset", "thread", "flipped"];
                assert_eq!(keys.map(|key| &replay[key]), keys.map(|key| &trial[key]), "{command}");
            }
        }
    }
}

#[test]
fn groups_choose_instructions_by_what_they_do() {
    let desk = desk();
    let launch = "inject kernels/sm_75.cubin --kernel mirror --block 64 --arg buf=floats --faults 200";
    for (group, mnemonics) in [("fp32", vec!["FFMA"]), ("load", vec!["LDG", "LDS"])] {
        let summary = desk.json(&format!("{launch} --group {group}"), 0).pop().unwrap();
        let rows = summary["instructions"].as_array().unwrap().iter();
        assert_eq!(
            Vec::from_iter(rows.map(|row| row["text"].as_str().unwrap().split(['.', ' ']).next().unwrap())),
            mnemonics
        );
    }
    desk.refuses(&format!("{launch} --group fp64"), "no chosen instruction");
    desk.refuses(&format!("{launch} --compare 1"), "cannot compare 1");
    desk.refuses(&format!("{launch} --csv nowhere/a.csv"), "cannot write");
    assert!(desk.run(&launch.replace("buf=floats", "zeros=4"), 1).stderr.contains("no fault was injected"));
}

#[test]
fn a_replay_can_be_traced_and_saved() {
    let desk = desk();
    let trial = desk.json(&format!("{ON_KNOWN} --only lop --faults 8"), 0).remove(7);
    let thread = trial["thread"][0].as_u64().unwrap() as usize;
    let flipped = u32::from_str_radix(&trial["flipped"].as_str().unwrap()[2..], 16).unwrap();
    let options =
        format!("--only lop --replay 7 --save-memory global:0=out --watch-thread {thread} --dump 0x28");
    let output = desk.run(&format!("{ON_KNOWN} {options}"), 0).stdout;
    assert!(output.contains(&format!("R2={:08x}", 0x78 ^ flipped)) && output.contains("\nsdc\n"), "{output}");
    let words = (0..32).map(|index| if index == thread { 0x78 ^ flipped } else { 0x78 });
    assert_eq!(desk.read("out"), Vec::from_iter(words.flat_map(u32::to_le_bytes)));
}

#[test]
fn a_journal_cut_anywhere_is_taken_up() {
    let desk = desk();
    let command = format!("{ON_KNOWN} --faults 40 --json --journal journal");
    let (whole, journal) = (desk.run(&command, 0).stdout, desk.text("journal"));
    let first = journal.find('\n').unwrap();
    for length in [0, 3, first - 1, first, first + 1, journal.len() / 2, journal.len()] {
        desk.write("journal", &journal[..length]);
        assert_eq!(desk.run(&command, 0).stdout, whole);
        assert_eq!(desk.run("merge journal --json", 0).stdout, whole);
    }
    desk.write("journal", journal.replace(r#""masked""#, r#""hang""#));
    assert!(desk.run(&command, 0).stdout.contains(r#""masked":0,"sdc""#), "what is kept is not run again");

    desk.refuses(&format!("{command} --seed 1"), "of another campaign");
    desk.write_words("zeros", [1; 32]);
    desk.refuses(&command, "of another campaign");
    desk.write("journal", "my notes");
    desk.refuses(&command, "journal:1");
    assert_eq!(desk.text("journal"), "my notes");
}

#[test]
fn shards_merge_to_the_whole_campaign_with_its_tables() {
    let desk = desk();
    let whole =
        desk.run(&format!("{ON_KNOWN} --faults 90 --json --csv whole.csv --plot whole.svg"), 0).stdout;
    for shard in 1..=4 {
        desk.write(
            &format!("s{shard}"),
            desk.run(&format!("{ON_KNOWN} --faults 90 --json --shard {shard}/4"), 0).stdout,
        );
    }
    assert_eq!(desk.run("merge s4 s2 s3 s1 --json --csv all.csv --plot all.svg", 0).stdout, whole);
    assert_eq!(
        [desk.text("all.csv"), desk.text("all.svg")],
        [desk.text("whole.csv"), desk.text("whole.svg")]
    );
    desk.refuses("merge s1 s2 s3", "a shard is missing");
    let csv = desk.text("all.csv");
    assert!(
        csv.starts_with("kind,name,faults,masked,sdc,")
            && csv.contains("\ninstruction,\"/*0000*/ SHL R4, R0, 0x2\",")
    );
    assert_eq!((csv.lines().count(), desk.text("all.svg").matches("<path").count()), (12, 11));

    desk.write("odd", whole.replace(r#""R4""#, r#""=<script>\u0001""#));
    desk.run("merge odd --csv odd.csv --plot odd.svg", 0);
    assert!(
        desk.text("odd.csv").contains("register,'=<script>")
            && desk.text("odd.svg").contains("=&lt;script&gt; <")
    );
}
