//! Reading, linking and editing cubins.

use sassure_codec::Codec;
use sassure_lang::ErrorKind;
use sassure_program::cubin::origin::{Descent, descent};
use sassure_program::listing::{Style, Writer};
use sassure_program::{Code, Kernel, Module, cubin};

use crate::support::{assemble, codec, file, parameters};

const ISAS: [&str; 5] = ["sm_50", "sm_70", "sm_75", "sm_90", "sm_120"];

fn list(codec: &Codec, bytes: &[u8]) -> String {
    let module = cubin::read(bytes).unwrap();
    let mut references = cubin::references(bytes).unwrap();
    let mut kernels = Vec::new();
    for kernel in &module.kernels {
        kernels.push((kernel, references.remove(&kernel.name).unwrap()));
    }
    let hollow = cubin::hollow(bytes, |_| true).unwrap();
    let writer = Writer::new(codec, Style::default());
    let mut text = Vec::new();
    writer.start(&mut text).unwrap();
    writer.kernels(&mut text, kernels).unwrap();
    writer.finish(&mut text, &module, &hollow).unwrap();
    String::from_utf8(text).unwrap()
}

fn address_of(module: &Module, name: &str) -> u64 {
    let mut globals = module.globals.iter();
    globals.find(|global| global.name == name).unwrap().address
}

#[test]
fn a_cubin_gives_what_its_source_declares() {
    for isa in ISAS {
        let module = cubin::read(&file(&format!("{isa}.cubin"))).unwrap();
        assert_eq!(module.isa, isa);
        let mul_add = module.kernel(Some("mul_add")).unwrap();
        assert_eq!(
            parameters(mul_add),
            [[0, 8], [8, 8], [16, 8], [24, 8], [32, 4]]
        );
        assert_eq!(module.variables[0].name, "weights");
        assert_eq!(module.variables[0].extent.size, 8);
    }
}

#[test]
fn a_listing_assembles_to_the_cubin_that_it_came_from() {
    for isa in ISAS {
        let codec = codec(isa);
        let bytes = file(&format!("{isa}.cubin"));
        let (again, warnings) = assemble(&codec, &list(&codec, &bytes))
            .cubin(&codec)
            .unwrap();
        assert!(again == bytes && warnings.is_empty(), "{isa}");
    }
}

#[test]
fn jump_tables_and_functions_follow_an_insertion() {
    let codec = codec("sm_75");
    let bytes = file("sm_75.cubin");
    let edited = list(&codec, &bytes).replace("  /*0010*/", "NOP;\n");
    let (edited, _) = assemble(&codec, &edited).cubin(&codec).unwrap();
    let flow = |bytes| {
        cubin::read(bytes)
            .unwrap()
            .kernel(Some("jumps"))
            .unwrap()
            .flow()
    };
    let before = flow(&bytes);
    let after = flow(&edited);
    let moved = |offsets: &[u64]| -> Vec<u64> { offsets.iter().map(|old| old + 16).collect() };

    assert_eq!(after.functions, moved(&before.functions));
    assert_eq!(after.jump_tables.len(), 2);
    for (branch, targets) in &before.jump_tables {
        assert_eq!(after.jump_tables[&(branch + 16)], moved(targets));
    }
    assert_eq!(descent(&edited, &bytes), Ok(Descent::Same));
    assert_eq!(descent(&edited, &file("sm_70.cubin")), Ok(Descent::Other));
}

#[test]
fn an_edit_that_loses_a_branchs_label_is_refused() {
    let codec = codec("sm_75");
    let edited = list(&codec, &file("sm_75.cubin")).replace("I_0130: BRX", "NOP;\nBRX");
    let error = assemble(&codec, &edited).cubin(&codec).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Refused);
    assert!(error.message.contains("has lost its `I_` label"), "{error}");
}

#[test]
fn a_fresh_cubin_declares_what_its_listing_does() {
    let text = ".kernel k\n.parameter 0, 8\n.parameter 8, 4\n.shared 256\nMOV R9, RZ;\nEXIT;";
    for (isa, registers) in [("sm_50", 10), ("sm_75", 12), ("sm_120", 12)] {
        let codec = codec(isa);
        let (bytes, _) = assemble(&codec, text).cubin(&codec).unwrap();
        let module = cubin::link(&bytes, "k").unwrap();
        let kernel = &module.kernels[0];
        assert_eq!(parameters(kernel), [[0, 8], [8, 4]]);
        assert_eq!(kernel.shared_bytes, 256);
        assert_eq!(kernel.bounds.registers, registers, "{isa}");
        assert_eq!(descent(&bytes, &bytes), Ok(Descent::Handwritten));
    }
}

#[test]
fn a_pointer_in_data_is_relocated_wherever_the_globals_lie() {
    for name in [
        "linked_debug.cubin",
        "linked_lineinfo.cubin",
        "linked_rdc.cubin",
    ] {
        let bytes = file(name);
        let usual = cubin::link_data(&bytes, 0).unwrap();
        let module = cubin::link_data(&bytes, 1 << 20).unwrap();
        let primes = address_of(&module, "primes");
        assert_eq!(primes, address_of(&usual, "primes") + (1 << 20));
        let third = module.globals.iter().find(|global| global.name == "third");
        assert_eq!(third.unwrap().initial, (primes + 8).to_le_bytes(), "{name}");
    }
}

#[test]
fn errors_say_whether_the_file_or_the_name_is_wrong() {
    let bytes = file("sm_75.cubin");
    assert_eq!(
        cubin::link(&bytes, "nothing").unwrap_err().kind,
        ErrorKind::NotFound
    );
    for length in (0..bytes.len()).step_by(499) {
        assert_eq!(
            cubin::read(&bytes[..length]).unwrap_err().kind,
            ErrorKind::Malformed
        );
    }
}

#[test]
fn a_kernel_with_no_machine_code_is_not_listed_as_empty() {
    let kernel = Kernel {
        name: "from_ptx".into(),
        code: Code::Instructions(Default::default()),
        ..Kernel::default()
    };
    let codec = codec("sm_50");
    let writer = Writer::new(&codec, Style::default());
    let written = writer.kernels(&mut Vec::new(), vec![(&kernel, Default::default())]);
    let error = written.unwrap_err().to_string();
    assert_eq!(error, "from_ptx has no machine code to list");
}
