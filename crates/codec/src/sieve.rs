//! A quick test that rules out most of the spellings which a text cannot be.
//!
//! It goes by the characters that every text of a spelling has, and by how many commas it can have.

use std::ops::RangeInclusive;

use sassure_lang::{FieldKind, Form, Isa, Syntax};

#[derive(Clone)]
pub struct Sieve {
    /// A bit for each ASCII character, in upper case.
    required: u128,
    commas: RangeInclusive<usize>,
}

impl Sieve {
    pub fn new(isa: &Isa, form: &Form, syntax: &[Syntax]) -> Sieve {
        let nothing = Sieve::of_text("");
        let inner = |syntax| Sieve::new(isa, form, syntax);
        let mut whole = nothing.clone();
        for part in syntax {
            let own = match part {
                Syntax::Literal(text) => Sieve::of_text(text),
                Syntax::Field(field, _) if let FieldKind::Enum(id) = form.fields[*field].kind => {
                    let variants = isa[id].variants.iter();
                    let sieves = variants.map(|variant| Sieve::of_text(&variant.spelling));
                    sieves.reduce(Sieve::or).unwrap_or(nothing.clone())
                }
                // Any other operand may be a name.
                Syntax::Field(..) | Syntax::Derived(_) => continue,
                Syntax::Flag(_, shown) | Syntax::Optional(_, shown) => {
                    inner(shown).or(nothing.clone())
                }
                Syntax::If(_, then, otherwise) => inner(then).or(inner(otherwise)),
                Syntax::Part(_, _, parts) => inner(parts),
            };
            whole = whole.then(own);
        }
        whole
    }

    /// The sieve of a spelling that is just this text.
    pub fn of_text(text: &str) -> Sieve {
        let mut required = 0;
        let mut commas = 0;
        for byte in text.bytes().filter(u8::is_ascii_graphic) {
            required |= 1 << byte.to_ascii_uppercase();
            commas += usize::from(byte == b',');
        }
        Sieve {
            required,
            commas: commas..=commas,
        }
    }

    /// False only if the text with this sieve cannot be read as the spelling.
    #[inline]
    pub fn passes(&self, text: &Sieve) -> bool {
        // A quoted name may have commas of its own.
        let has_quote = text.required >> b'`' & 1 == 1;
        self.required & !text.required == 0
            && (self.commas.contains(text.commas.start()) || has_quote)
    }

    fn then(self, next: Sieve) -> Sieve {
        Sieve {
            required: self.required | next.required,
            commas: self.commas.start() + next.commas.start()
                ..=self.commas.end() + next.commas.end(),
        }
    }

    fn or(self, other: Sieve) -> Sieve {
        let fewest = self.commas.start().min(other.commas.start());
        let most = self.commas.end().max(other.commas.end());
        Sieve {
            required: self.required & other.required,
            commas: *fewest..=*most,
        }
    }
}
