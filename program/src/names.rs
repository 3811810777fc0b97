//! C++ names, and finding a symbol by the name that a person gives.

use cpp_demangle::{DemangleOptions, Symbol};
use sassure_lang::{Diagnostic, did_you_mean};

const MOST_LISTED: usize = 12;

/// The C++ name that a symbol stands for, if it is a mangled one.
pub fn demangled(symbol: &str) -> Option<String> {
    demangled_with(symbol, DemangleOptions::new())
}

fn demangled_with(symbol: &str, options: DemangleOptions) -> Option<String> {
    symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()?.demangle_with_options(&options).ok())?
}

/// Such as `filters::blur<float>`.
fn plain(symbol: &str) -> Option<String> {
    demangled_with(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// Whether `name` is the symbol or its C++ name, with or without parameters, template arguments and namespaces.
pub fn is_called(symbol: &str, name: &str) -> bool {
    let squeezed = |text: &str| text.replace(' ', "");
    let ends_in_name = |full: &str| {
        let full = squeezed(full);
        full.strip_suffix(&squeezed(name)).is_some_and(|before| before.is_empty() || before.ends_with("::"))
    };
    let is_plain = |plain: String| ends_in_name(&plain) || plain.split('<').next().is_some_and(ends_in_name);
    let is_full = |full: String| ends_in_name(&full) || full.strip_prefix("void ").is_some_and(ends_in_name);
    symbol == name || plain(symbol).is_some_and(is_plain) || demangled(symbol).is_some_and(is_full)
}

/// The index of the one symbol that `name` means, or with no name of the only one. `what` is such as `kernel`.
pub fn choose(symbols: &[&str], name: Option<&str>, what: &str) -> Result<usize, Diagnostic> {
    if let Some(exact) = symbols.iter().position(|&symbol| Some(symbol) == name) {
        return Ok(exact);
    }
    let fits = |&index: &usize| name.is_none_or(|name| is_called(symbols[index], name));
    let fitting: Vec<usize> = (0..symbols.len()).filter(fits).collect();
    let all = || (!symbols.is_empty()).then(|| format!("its {what}s are {}", listed(symbols)));
    Err(match (name, &fitting[..]) {
        (_, &[only]) => return Ok(only),
        (None, []) => Diagnostic::new(format!("it has no {what}")),
        (None, _) => Diagnostic::new(format!("it has several {what}s; name one")).help(all()),
        (Some(name), []) => {
            let plains: Vec<String> = symbols.iter().filter_map(|symbol| plain(symbol)).collect();
            let known = symbols.iter().copied().chain(plains.iter().map(String::as_str));
            Diagnostic::new(format!("it has no {what} `{name}`")).help(did_you_mean(name, known).or_else(all))
        }
        (Some(name), _) => {
            let fitting: Vec<&str> = fitting.iter().map(|&index| symbols[index]).collect();
            Diagnostic::new(format!("several of its {what}s are called `{name}`"))
                .help(format!("name one of {}", listed(&fitting)))
        }
    })
}

fn listed(symbols: &[&str]) -> String {
    let shown = |symbol: &&str| demangled(symbol).map_or(symbol.to_string(), |name| format!("`{name}`"));
    let first = symbols.iter().take(MOST_LISTED).map(shown).collect::<Vec<_>>().join(", ");
    match symbols.len().saturating_sub(MOST_LISTED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
