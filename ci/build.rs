fn main() {
    #[cfg(feature = "z3")]
    sassure_z3_build::link();
}
