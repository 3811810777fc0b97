//! What several host threads must not break.

use std::num::NonZero;

use sassure_sim::{Engine, Options};

use crate::fixture::Fixture;

#[test]
fn host_threads_lose_no_atomic_update_and_tear_no_wide_value() {
    let counting = "MOV R2, 0x1; MOV R3, -0x1;
        RED.ADD.STRONG.GPU [RZ], R2; ATOMG.INC.STRONG.GPU PT, RZ, [0x4], R3";
    // Each block stores its number in four words, and traps if it reads back those of two blocks.
    let tearing = "S2R R4, SR_CTAID.X; MOV R5, R4; MOV R6, R4; MOV R7, R4;
        STG.128.SYS [0x10], R4; LDG.128.SYS R8, [0x10];
        ISETP.NE.AND P0, PT, R8, R11, PT; @P0 BPT.TRAP 0x1";
    for engine in [Engine::Portable, Engine::CompiledForAvx2, Engine::Compiled] {
        let fixture = Fixture::new(&format!("{counting}; {tearing}"), 3000, 64);
        let threads = NonZero::new(4).unwrap();
        let report = fixture.run(Options {
            threads,
            engine,
            ..Options::default()
        });
        assert_eq!(report.stop, None, "{engine:?}");
        assert_eq!(fixture.words()[..2], [3000 * 64; 2], "{engine:?}");
    }
}

#[test]
fn host_threads_compile_a_long_kernel_together() {
    // Each step has constants and an access of its own, and the odd threads skip every third.
    let mut text = "LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT; MOV R2, R0;".to_owned();
    for step in 0..600 {
        if step % 3 == 0 {
            text += &format!("@P0 BRA L{step};");
        }
        text += &format!(
            "IMAD R2, R2, {:#x}, R0; STS [R1], R2; LDS R2, [R1]; L{step}:;",
            2 * step + 1
        );
    }
    text += "STG.SYS [R1], R2";
    let result = |thread: u32| {
        let steps = (0..600).filter(|step| step % 3 != 0 || thread.is_multiple_of(2));
        steps.fold(thread, |value, step| {
            value.wrapping_mul(2 * step + 1).wrapping_add(thread)
        })
    };
    let expected: Vec<u32> = (0..64).map(result).collect();
    for engine in [Engine::CompiledForAvx2, Engine::Compiled] {
        let fixture = Fixture::new(&text, 16, 64);
        let report = fixture.run(Options {
            threads: NonZero::new(4).unwrap(),
            engine,
            ..Options::default()
        });
        assert_eq!(report.stop, None, "{engine:?}");
        assert_eq!(fixture.words()[..64], expected, "{engine:?}");
    }
}

#[test]
fn host_threads_lose_no_addition_of_any_shape() {
    // A thread's word is that of its index, shifted right and then moved on.
    for (shift, first) in [(0, 0), (0, 1), (1, 0), (5, 0)] {
        for lanes in [u32::MAX, 0xffff, 0x7fff_0000, 0x8421_0ff1] {
            let text = format!(
                "SHF.R.U32.HI R2, RZ, {shift:#x}, R0; LEA R2, R2, {:#x}, 0x2; MOV R3, {lanes:#x};
                 SHF.R.W.U32.HI R3, RZ, R0, R3; LOP3.LUT P0, RZ, R3, 0x1, RZ, 0xc0, !PT;
                 IADD3 R4, R0, 0x70000001, RZ; @P0 RED.ADD.STRONG.GPU [R2], R4",
                4 * first
            );
            let fixture = Fixture::new(&text, 2000, 64);
            let report = fixture.run(Options {
                threads: NonZero::new(4).unwrap(),
                engine: Engine::Compiled,
                ..Options::default()
            });
            let mut expected = vec![0u32; 1024];
            for thread in (0..64).filter(|thread| lanes >> (thread % 32) & 1 == 1) {
                let word = &mut expected[first + (thread >> shift)];
                *word = word.wrapping_add((thread as u32 + 0x7000_0001).wrapping_mul(2000));
            }
            assert_eq!(report.stop, None, "{text}");
            assert_eq!(fixture.words(), expected, "{text}");
        }
    }
}
