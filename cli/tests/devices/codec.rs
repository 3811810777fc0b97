//! Says what an exported module, built as the `no_std` crate `isa`, makes of each word on stdin.

use isa::Form;

fn main() {
    for line in std::io::stdin().lines() {
        let word = u128::from_str_radix(&line.unwrap(), 16).unwrap();
        let described = isa::decode(word).map(|instruction| {
            let fields = String::from_iter(instruction.fields().map(|(name, value)| format!(" {name}={value:x}")));
            let again = instruction.encode_even_if_illegal().unwrap();
            format!(" {}{fields} {again:032x} {}", instruction.name(), instruction.encode().is_ok())
        });
        println!("{}{}", isa::length(word), described.unwrap_or_default());
    }
}
