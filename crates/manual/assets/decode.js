// Decodes a word. The decoder is the codec's own, which tables/isa/ holds as terms; this script knows how to
// evaluate a term, and nothing of how instructions are laid out.

window.sassureDecoders = {};

window.sassureDecode = (() => {
  /** @type {(value: bigint, width: number) => string} */
  const binary = (value, width) => value.toString(2).padStart(width, "0");
  /** @type {(count: bigint) => bigint} */
  const places = (count) => (count < 128n ? count : 128n);

  /** @type {Record<string, (term: Operands) => bigint | boolean | number>} */
  const OPERATIONS = {
    Not: ({ a }) => ~a,
    Negate: ({ a }) => -a,
    CountOnes: ({ a }) => a.toString(2).replaceAll("0", "").length,
    LeadingZeros: ({ a, aWidth }) => `${binary(a, aWidth)}1`.indexOf("1"),
    Reverse: ({ a, aWidth }) => BigInt(`0b${[...binary(a, aWidth)].reverse().join("")}`),
    Add: ({ a, b }) => a + b,
    Subtract: ({ a, b }) => a - b,
    Multiply: ({ a, b }) => a * b,
    Divide: ({ a, b }) => (b === 0n ? -1n : a / b),
    Remainder: ({ a, b }) => (b === 0n ? a : a % b),
    And: ({ a, b }) => a & b,
    Or: ({ a, b }) => a | b,
    Xor: ({ a, b }) => a ^ b,
    ShiftLeft: ({ a, b }) => a << places(b),
    ShiftRight: ({ a, b }) => a >> places(b),
    ShiftRightSigned: ({ a, b, aWidth }) => BigInt.asIntN(aWidth, a) >> places(b),
    Equal: ({ a, b }) => a === b,
    Less: ({ a, b }) => a < b,
    LessSigned: ({ a, b, aWidth }) => BigInt.asIntN(aWidth, a) < BigInt.asIntN(aWidth, b),
    Concat: ({ a, b, bWidth }) => (a << BigInt(bWidth)) | b,
    Slice: ({ a, constant }) => a >> constant,
    SignExtend: ({ a, aWidth }) => BigInt.asIntN(aWidth, a),
    Select: ({ a, b, c }) => (a === 1n ? b : c),
  };

  /**
   * Gives the value of a term for this word. Most forms fail their first test, so it is lazy.
   * @param {Decoder} decoder
   * @param {bigint} word
   * @returns {(term: number) => bigint}
   */
  function evaluator(decoder, word) {
    const { terms } = decoder;
    decoder.constants ??= terms.map(([op, , , constant]) => (op === "Const" ? BigInt(constant) : undefined));
    const known = decoder.constants.slice();
    /** @type {(term: number) => bigint} */
    const compute = (term) => {
      const [op, width, operands, constant] = terms[term];
      const [a, b, c] = operands.map(value);
      const aWidth = terms[operands[0]]?.[1];
      const bWidth = terms[operands[1]]?.[1];
      const result =
        op === "Word" ? word : OPERATIONS[op]({ a, b, c, aWidth, bWidth, constant: BigInt(constant) });
      const wrapped = BigInt.asUintN(width, BigInt(result));
      known[term] = wrapped;
      return wrapped;
    };
    /** @type {(term: number) => bigint} */
    const value = (term) => known[term] ?? compute(term);
    return value;
  }

  /** @type {Map<string, Promise<unknown>>} */
  const loads = new Map();

  /**
   * @param {string} isa
   * @returns {Promise<Decoder>}
   */
  async function load(isa) {
    if (!loads.has(isa)) {
      const script = Object.assign(document.createElement("script"), { src: `tables/isa/${isa}.js` });
      loads.set(isa, new Promise((onload, onerror) => Object.assign(script, { onload, onerror })));
      document.head.append(script);
    }
    await loads.get(isa);
    return window.sassureDecoders[isa];
  }

  /**
   * The word's share of the control word that was pasted above it, in its place above the word.
   * @param {Decoder} decoder
   * @param {PastedWord} pasted
   * @returns {bigint | undefined}
   */
  function pastedControl({ forms, slots, controlBits }, { control, offset }) {
    if (control === undefined || offset === undefined) return undefined;
    const length = BigInt(forms[0].length);
    // The control word takes the first place of its bundle.
    const place = ((offset * 8n) / length) % BigInt(slots + 1);
    if (place === 0n) return undefined;
    const share = BigInt(`0x${control}`) >> ((place - 1n) * BigInt(controlBits));
    return BigInt.asUintN(controlBits, share) << length;
  }

  return async (isa, pasted) => {
    const decoder = await load(isa);
    let word = BigInt(`0x${pasted.digits}`);
    let lacksControl = false;
    // Where control is in a word of its own, a bare instruction comes without it.
    if (decoder.slots > 0 && word >> BigInt(decoder.forms[0].length) === 0n) {
      const control = pastedControl(decoder, pasted);
      lacksControl = control === undefined;
      word |= control ?? BigInt(decoder.plainControl);
    }
    const value = evaluator(decoder, word);
    const form = decoder.forms.find(({ tests }) => tests.every((test) => value(test) === 1n));
    // A word of 64 bits is often a valid one of 128 too, with zeros above.
    if (form === undefined || pasted.digits.length * 4 <= form.length / 2) return undefined;
    return { isa, decoder, form, value, lacksControl };
  };
})();
