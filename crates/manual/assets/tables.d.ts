// The tables that `src/site/decoder.rs` and `src/site/search.rs` write, and what the scripts give each other.

interface SearchEntry {
  name: string;
  summary: string;
  words: string;
  pages: [isa: string, page: string][];
  spellings: Spellings[];
}

interface Spellings {
  pages: number[];
  mnemonics: string[];
  modifiers: string[];
  keys: string[];
}

interface Query {
  isa: string | undefined;
  words: string[];
  head: string;
}

interface Match {
  entry: SearchEntry;
  rank: number;
  isa: string;
  href: string;
}

interface Decoder {
  terms: [op: string, width: number, operands: number[], constant: string][];
  fields: DecodedField[];
  pieces: Piece[];
  names: { named: Record<string, string>; prefix: string | null }[];
  forms: DecodedForm[];
  controlBits: number;
  slots: number;
  plainControl: string;
  /** The value of each term that is a constant, which the script works out once. */
  constants?: (bigint | undefined)[];
}

interface DecodedForm {
  name: string;
  key: string;
  page: string;
  length: number;
  tests: number[];
  legality: [holds: number, why: string][];
  fields: number[];
  text: number;
}

interface DecodedField {
  name: string;
  bits: string;
  low: number;
  category: string;
  doc: string;
  value: number;
  signed: boolean;
  names: number;
}

type Piece =
  | string
  | number[]
  | { test: number; yes: number; no: number }
  | { named: number; names: number }
  | { integer: number; isSigned: boolean; isDecimal: boolean; origin: number | null }
  | FloatPiece;

interface FloatPiece {
  float: number;
  fractionBits: number;
  showsQuietness: boolean;
}

/** A word in hex, with what the listing round it said. */
interface PastedWord {
  digits: string;
  text: string;
  offset?: bigint;
  /** The control word of its bundle, in hex. */
  control?: string;
}

/** A word as one ISA decodes it. */
interface Reading {
  isa: string;
  decoder: Decoder;
  form: DecodedForm;
  value: (term: number) => bigint;
  lacksControl: boolean;
}

interface Operands {
  a: bigint;
  b: bigint;
  c: bigint;
  aWidth: number;
  bWidth: number;
  constant: bigint;
}

interface Window {
  sassureIndex: { isas: Record<string, string>; entries: SearchEntry[] };
  sassureDecoders: Record<string, Decoder>;
  sassurePaste: (text: string) => { words: PastedWord[]; target: string | undefined };
  sassureDecode: (isa: string, word: PastedWord) => Promise<Reading | undefined>;
  sassurePrint: (reading: Reading, offset: bigint) => string;
}
