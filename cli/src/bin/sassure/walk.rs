//! Goes through a file's kernels, and keeps what it must pass over to report at the end.

use std::collections::BTreeMap;

use sassure_codec::Codec;
use sassure_lang::{Diagnostics, did_you_mean};
use sassure_program::{Module, cubin};

use crate::input::Input;
use crate::isas::Isas;
use crate::outcome::Failure;

/// Visits the bytes and contents of each cubin that has a spec, and a kernel that `--kernel` leaves.
pub fn each_cubin(
    input: &Input,
    isas: &Isas,
    bytes: &[u8],
    mut visit: impl FnMut(&Codec, &[u8], &Module) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut codecs, mut names) = (BTreeMap::new(), Vec::new());
    for image in input.images(isas, bytes)? {
        let bytes = image.cubin().map_err(|message| input.error(message))?;
        let module = cubin::read(&bytes).map_err(|message| input.error(message))?;
        names.extend(module.kernels.iter().map(|kernel| kernel.name.clone()));
        if (input.kernel.is_none() || module.kernels.iter().any(|kernel| input.chooses(&kernel.name)))
            && let Ok(codec) =
                codecs.entry(module.isa.clone()).or_insert_with(|| input.codec(isas, Some(&module.isa)))
        {
            visit(codec, &bytes, &module)?;
        }
    }
    // What has no spec is an error, but not one that keeps the rest from being visited.
    let lacking =
        Diagnostics(codecs.into_values().filter_map(Result::err).flat_map(|errors| errors.0).collect());
    if !lacking.is_empty() {
        return Err(lacking.into());
    }
    check_choice(input, names.iter().map(String::as_str))
}

/// It is an error if `--kernel` names none of these.
pub fn check_choice<'n>(input: &Input, names: impl Iterator<Item = &'n str> + Clone) -> Result<(), Failure> {
    match input.kernel.as_ref().filter(|_| !names.clone().any(|name| input.chooses(name))) {
        Some(name) => {
            Err(input.error(format!("it has no kernel `{name}`")).help(did_you_mean(name, names)).into())
        }
        None => Ok(()),
    }
}
