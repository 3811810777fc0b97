fn main() {
    sassure_z3_build::link();
}
