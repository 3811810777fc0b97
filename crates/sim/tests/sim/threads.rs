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
