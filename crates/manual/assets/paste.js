// Finds the words in what a person pastes: lines of `cuobjdump` or `nvdisasm`, or bare hex numbers.
// It goes by comments and not by lines, since a paste may lose its line breaks.

window.sassurePaste = (() => {
  const HALF_DIGITS = 16;
  /** An offset such as `0010`, or a word such as `0x000fe20000000f00`, in a comment. */
  const COMMENT = /\/\*\s*(0x)?([0-9a-f]+)\s*\*\//gi;
  const BANNER = /(?:code for|arch =|\.target|\.isa)\s+(\w+)/;

  /**
   * @param {string} text
   * @returns {PastedWord[]}
   */
  function bareWords(text) {
    const pieces = text.split(/[\s/*,]+/).filter(Boolean);
    const numbers = pieces.map((number) => number.replace(/^0x/i, ""));
    const areHalves = numbers.length === 2 && numbers.every(({ length }) => length === HALF_DIGITS);
    const digits = areHalves || numbers.length === 1 ? numbers.reverse().join("") : "";
    return /^[0-9a-f]{1,32}$/i.test(digits) ? [{ digits, text: "" }] : [];
  }

  /**
   * A number on a line of its own is the high half of the word before it, if that lies where a
   * word of 128 bits can. Otherwise it is the control word of the bundle that follows.
   * @param {PastedWord | undefined} word
   * @returns {word is PastedWord}
   */
  function lacksHighHalf(word) {
    return word?.digits.length === HALF_DIGITS && (word.offset ?? 0n) % 16n === 0n;
  }

  /**
   * @param {string} text
   * @returns {PastedWord[]}
   */
  function listedWords(text) {
    /** @type {PastedWord[]} */
    const words = [];
    /** @type {bigint | undefined} */
    let offset;
    /** @type {string | undefined} */
    let control;
    let end = 0;
    for (const match of text.matchAll(COMMENT)) {
      const [comment, prefix, digits] = match;
      const between = text.slice(end, match.index);
      const before = between.replace(/^\s*\{|[;}\s]+$/g, "").trim();
      const last = words.at(-1);
      end = match.index + comment.length;
      if (prefix === undefined) {
        offset = BigInt(`0x${digits}`);
      } else if (offset !== undefined || between.trimEnd().endsWith(";")) {
        words.push({ digits, offset, control, text: before });
        offset = undefined;
      } else if (before === "" && digits.length === HALF_DIGITS && lacksHighHalf(last)) {
        last.digits = digits + last.digits;
        last.control = undefined;
      } else {
        control = digits;
      }
    }
    return words.filter(({ digits }) => digits.length <= 2 * HALF_DIGITS);
  }

  return (text) => {
    const bare = bareWords(text);
    return { words: bare.length > 0 ? bare : listedWords(text), target: BANNER.exec(text)?.[1] };
  };
})();
