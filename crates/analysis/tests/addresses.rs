//! Which immediates are offsets into the code, in small kernels whose text shows the answer.

use std::sync::Arc;

use sassure_analysis::code_addresses;
use sassure_codec::Codec;
use sassure_program::cubin::Meaning::{self, Instruction, Place};
use sassure_program::{Skimmer, listing};

/// Each expected offset is that of an instruction. The listing has `;` for newlines.
fn check(text: &str, functions: &[u64], expected: &[(u64, Meaning)]) {
    let codec = Codec::new(Arc::new(sassure_spec::builtin("sm_80").unwrap()));
    let assembly = listing::assemble(&codec, "test", &text.replace(';', "\n"), None).unwrap();
    let mut kernel = assembly.into_module().unwrap().kernels.remove(0);
    kernel.functions = functions.to_vec();
    let found = code_addresses(&Skimmer::new(&codec), "sm_80", &kernel).unwrap();
    let found: Vec<_> = found.iter().map(|it| (it.holder, it.meaning)).collect();
    assert_eq!(found, expected, "{text}");
}

#[test]
fn a_number_that_equals_a_return_offset_stays_a_number() {
    let callee = "EXIT; STS [R4], R5; MOV R3, 0x0; RET.REL.NODEC R2 0x0";
    for (first, second, holder) in [
        ("IADD3 R4, R4, 0x30, RZ", "MOV R2, 0x30", 0x10),
        ("MOV R4, 0x30", "MOV R2, 0x30", 0x10),
        ("MOV R2, 0x30", "MOV R4, 0x30", 0x00),
        ("MOV R2, 0x30", "IADD3 R4, R4, 0x30, RZ", 0x00),
    ] {
        let text = format!("{first}; {second}; CALL.REL.NOINC 0x40; {callee}");
        check(&text, &[0x40], &[(holder, Place)]);
    }
}

#[test]
fn only_what_is_added_to_the_program_counter_is_an_offset() {
    let call = |between: &str| {
        format!(
            "NOP; LEPC R20; MOV R3, 0x70; MOV R0, 0x10; {between};
             IADD3 R20, P0, P1, -R0, R3, R20; CALL.ABS.NOINC R14; EXIT"
        )
    };
    let both = [(0x20, Place), (0x30, Instruction)];
    check(&call("NOP"), &[], &both);
    check(&call("MOV R4, 0x10"), &[], &both);
    check(&call("MOV R0, R5"), &[], &[(0x20, Place)]);
    check(&call("MOV R20, R5"), &[], &[]);
}
