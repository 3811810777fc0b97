//! Running kernels through the library, as a user's test would.

use sassure::{Error, Kernel};

#[test]
fn sass_and_ptx_give_typed_buffers_back() -> Result<(), Error> {
    let ptx = Kernel::from_bytes(include_str!("kernels/kernels.ptx"), "mirror")?;
    for kernel in [Kernel::load("tests/kernels/sm_75.cubin", "mirror")?, ptx] {
        let data: Vec<f32> = (0..64).map(|i| i as f32).collect();
        let outcome = kernel
            .launch()
            .block([64])
            .buffer(&data)
            .symbol("weights", &[2f32, 0.5])
            .sanitize(true)
            .profile(true)
            .run()?;
        assert_eq!(outcome.buffer::<f32>(0)?, data.iter().rev().map(|x| 2.0 * x + 0.5).collect::<Vec<_>>());
        assert_eq!(outcome.symbol::<f32>("weights")?, [2.0, 0.5]);
        assert_eq!((outcome.statistics().warps, outcome.statistics().threads), (2, 64));
        assert_eq!(
            outcome.profile().iter().map(|row| row.runs).sum::<u64>(),
            outcome.statistics().warp_instructions
        );
        assert!(outcome.buffer::<[u8; 3]>(0).is_err() && outcome.buffer::<f32>(1).is_err());
    }
    Ok(())
}

#[test]
fn a_fault_cannot_be_overlooked() -> Result<(), Error> {
    let kernel = Kernel::load("tests/kernels/linked_lineinfo.cubin", "inlined<1>")?;
    let outcome = kernel.launch().block([3]).zeros::<u32>(2).zeros::<u32>(2).run()?;
    let site = &outcome.fault().unwrap().site;
    assert_eq!((site.thread, site.instruction.source.len()), ([2, 0, 0], 2));
    assert!(outcome.buffer::<u32>(0).unwrap_err().to_string().contains("linked.cu:"));
    assert!(
        kernel
            .launch()
            .value(1u8)
            .value(2u8)
            .run()
            .unwrap_err()
            .to_string()
            .contains("(unsigned int*, unsigned int*)")
    );
    Ok(())
}

#[test]
fn a_fatbin_needs_its_isa_named() {
    assert!(
        Kernel::load("tests/kernels/lz4.fatbin", "scale").unwrap_err().to_string().contains("sm_50, sm_75")
    );
    assert!(Kernel::load_for("tests/kernels/lz4.fatbin", "scale", "sm_75").is_ok());
}

#[test]
fn linking_a_damaged_cubin_does_not_panic() {
    let cubins = ["lineinfo", "debug", "rdc"]
        .map(|build| std::fs::read(format!("tests/kernels/linked_{build}.cubin")).unwrap());
    let mut linked = 0;
    for (seed, mut cubin) in (0..6000).zip(cubins.into_iter().cycle()) {
        for &[a, b, c, byte] in sassure_ci::seeded_bytes(seed, 4 + seed as usize % 40 * 4).as_chunks().0 {
            let at = u32::from_le_bytes([a, b, c, 0]) as usize % cubin.len();
            cubin[at] = [byte, 0xff][seed as usize % 2];
        }
        let kernel = ["variables", "sharing", "pointers", "heap", "_Z5greetif"][seed as usize % 5];
        linked += usize::from(sassure_program::cubin::link(&cubin, kernel).is_ok());
    }
    assert!((1000..6000).contains(&linked), "{linked}");
}
