// Prints a decoded word, by joining the pieces that `src/site/printer.rs` makes of the spec's syntax.
// Numbers are spelled as in the codec's `number.rs`.

window.sassurePrint = (() => {
  const FLOAT_DIGITS = 20;

  /**
   * @param {bigint} number
   * @param {boolean} isDecimal
   * @returns {string}
   */
  function integerText(number, isDecimal) {
    if (isDecimal) return String(number);
    return number < 0n ? `-0x${(-number).toString(16)}` : `0x${number.toString(16)}`;
  }

  /**
   * The first digits of `significand * 2 ** power`, and the power of ten of the first. They are
   * rounded to nearest even, where `toExponential` would round a tie up.
   * @param {bigint} significand
   * @param {number} power
   * @param {number} count
   * @returns {[digits: string, exponent: number]}
   */
  function decimalDigits(significand, power, count) {
    const exact = power >= 0 ? significand << BigInt(power) : significand * 5n ** BigInt(-power);
    const length = String(exact).length;
    const unit = 10n ** BigInt(Math.max(length - count, 0));
    const kept = exact / unit;
    const twiceRest = 2n * (exact % unit);
    const roundsUp = twiceRest > unit || (twiceRest === unit && kept % 2n === 1n);
    const digits = String(roundsUp ? kept + 1n : kept);
    const carry = digits.length - String(kept).length;
    return [digits.padEnd(count, "0").slice(0, count), length - 1 + Math.min(power, 0) + carry];
  }

  /**
   * As C's `%.20g` writes a number above zero, but as `%.20e` does from 1e9 up.
   * @param {bigint} significand
   * @param {number} power
   * @returns {string}
   */
  function magnitudeText(significand, power) {
    const isLarge = Number(significand) * 2 ** power >= 1e9;
    const [digits, exponent] = decimalDigits(significand, power, FLOAT_DIGITS + Number(isLarge));
    const suffix = `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
    const scientific = `${digits[0]}.${digits.slice(1)}`;
    /** @type {(text: string) => string} */
    const trimmed = (text) => text.replace(/\.?0*$/, "");
    if (isLarge) return scientific + suffix;
    if (exponent < -4) return trimmed(scientific) + suffix;
    if (exponent < 0) return trimmed(`0.${"0".repeat(-exponent - 1)}${digits}`);
    return trimmed(`${digits.slice(0, exponent + 1)}.${digits.slice(exponent + 1)}`);
  }

  /**
   * @param {FloatPiece} piece
   * @param {bigint} bits
   * @param {number} width
   * @returns {string}
   */
  function floatText({ fractionBits, showsQuietness }, bits, width) {
    const exponentBits = width - 1 - fractionBits;
    const isNegative = bits >> BigInt(width - 1) === 1n;
    const fraction = BigInt.asUintN(fractionBits, bits);
    const exponent = Number(BigInt.asUintN(exponentBits, bits >> BigInt(fractionBits)));
    if (exponent === 2 ** exponentBits - 1) {
      const isSignalling = showsQuietness && fraction >> BigInt(fractionBits - 1) === 0n;
      const nan = isSignalling ? "SNAN" : "QNAN";
      return (isNegative ? "-" : "+") + (fraction === 0n ? "INF" : nan);
    }
    if (exponent === 0 && fraction === 0n) return isNegative ? "-0.0" : "0";
    const significand = exponent === 0 ? fraction : fraction | (1n << BigInt(fractionBits));
    const bias = 2 ** (exponentBits - 1) - 1;
    return (isNegative ? "-" : "") + magnitudeText(significand, Math.max(exponent, 1) - bias - fractionBits);
  }

  return ({ decoder, form, value }, offset) => {
    /** @type {(term: number) => number} */
    const width = (term) => decoder.terms[term][1];
    /** @type {(index: number) => string} */
    const print = (index) => {
      const piece = decoder.pieces[index];
      if (typeof piece === "string") return piece;
      if (Array.isArray(piece)) return piece.map(print).join("");
      if ("test" in piece) return print(value(piece.test) === 0n ? piece.no : piece.yes);
      if ("float" in piece) return floatText(piece, value(piece.float), width(piece.float));
      if ("named" in piece) {
        const { named, prefix } = decoder.names[piece.names];
        return named[String(value(piece.named))] ?? `${prefix ?? ""}${value(piece.named)}`;
      }
      const bits = value(piece.integer);
      const number = piece.isSigned ? BigInt.asIntN(width(piece.integer), bits) : bits;
      const origin = piece.origin === null ? 0n : offset + BigInt(piece.origin);
      return integerText(origin + number, piece.isDecimal);
    };
    return print(form.text);
  };
})();
