// Instant search over the index in tables/search.js. Text from the spec is only ever set as text.

(() => {
  const MAX_RESULTS = 12;
  const { root = "", isa: currentIsa } = document.documentElement.dataset;
  const input = /** @type {HTMLInputElement} */ (document.getElementById("search"));
  const results = /** @type {HTMLElement} */ (document.getElementById("results"));

  /** @type {(mnemonic: string) => string[]} */
  const wordsOf = (mnemonic) => mnemonic.toLowerCase().split(".").filter(Boolean);

  /**
   * The ISA that a word such as `sm_75`, `SM75` or `sm_90a` names.
   * @param {string} word
   * @returns {string | undefined}
   */
  function isaNamed(word) {
    /** @type {(name: string) => string} */
    const plain = (name) => name.toLowerCase().replaceAll("_", "");
    const wanted = [plain(word), plain(word).replace(/(?<=\d)[af]$/, "")];
    return Object.entries(window.sassureIndex.isas).find(([name]) => wanted.includes(plain(name)))?.[1];
  }

  /**
   * Takes out the name of an ISA, and what stands round an instruction in a listing: comments, a
   * label, control and a guard.
   * @param {string} text
   * @returns {Query}
   */
  function parse(text) {
    const code = text
      .replace(/\/\*.*?(\*\/|$)|\/\/.*/g, " ")
      .replace(/^\s*([\w.$]+:\s|\[B[^\]]*\]|[\w-]+(:[\w-]+){4}\s|\{)/, "")
      .replace(/;/g, " ");
    const all = code.split(/\s+/).filter((word) => word !== "" && !word.startsWith("@"));
    const isa = all.map(isaNamed).find(Boolean);
    const words = all.filter((word) => isaNamed(word) === undefined);
    return { isa, words, head: words[0] ?? "" };
  }

  /**
   * How well a query fits an instruction as some ISAs spell it, or nothing if it is not that instruction.
   * @param {Spellings} spellings
   * @param {string} head
   * @returns {{ rank: number, anchor: string } | undefined}
   */
  function fit({ mnemonics, modifiers, keys }, head) {
    const key = keys.find((key) => key.includes("_") && key.toLowerCase() === head.toLowerCase());
    if (key !== undefined && !mnemonics.includes(key)) return { rank: 0, anchor: `#key-${key}` };
    const [stem, ...wanted] = wordsOf(head);
    let best = Infinity;
    for (const mnemonic of mnemonics) {
      const [ownStem, ...fixed] = wordsOf(mnemonic);
      if (ownStem !== stem || head.startsWith(".")) continue;
      const others = wanted.filter((word) => !fixed.includes(word));
      const unknown = others.filter((word) => !modifiers.includes(word));
      const unasked = fixed.filter((word) => !wanted.includes(word));
      // The letter case tells SASS from PTX, where both have the mnemonic.
      const hasOtherCase = !head.startsWith(mnemonic.split(".")[0]);
      const flaws = unknown.length + unasked.length / 4 + others.length / 32 + Number(hasOtherCase) / 64;
      best = Math.min(best, flaws);
    }
    return best === Infinity ? undefined : { rank: best / (best + 1), anchor: "" };
  }

  /**
   * The rank of an entry that the query does not name. Every word of the query must occur.
   * @param {SearchEntry} entry
   * @param {Spellings | undefined} spellings
   * @param {Query} query
   * @returns {number}
   */
  function looseRank(entry, spellings, query) {
    const name = entry.name.toLowerCase();
    const words = query.words.flatMap(wordsOf);
    const { mnemonics = [], modifiers = [], keys = [] } = spellings ?? {};
    const spelled = [...mnemonics, ...modifiers, ...keys].join(" ").toLowerCase();
    const text = ` ${spelled} ${entry.words}`.replace(/[`.(]/g, " ");
    /** @type {(word: string) => boolean} */
    const occurs = (word) => name.includes(word) || text.includes(` ${word}`);
    if (words.length === 0 || !words.every(occurs)) return Infinity;
    if (query.head.startsWith(".")) return words.every((word) => modifiers.includes(word)) ? 2 : 5;
    if (name.startsWith(words[0])) return 3;
    return name.includes(words[0]) || entry.summary.toLowerCase().startsWith(words[0]) ? 4 : 5;
  }

  /**
   * The entry's best page, where a lower rank is better. Among equals that is the reader's ISA, or
   * else the newest.
   * @param {SearchEntry} entry
   * @param {Query} query
   * @returns {Match}
   */
  function match(entry, query) {
    let best = { entry, rank: Infinity, isa: "", href: "" };
    for (const [index, [isa, page]] of entry.pages.entries()) {
      if (query.isa !== undefined && isa !== query.isa) continue;
      const spellings = entry.spellings.find(({ pages }) => pages.includes(index));
      const fitted = spellings && fit(spellings, query.head);
      const rank = fitted?.rank ?? looseRank(entry, spellings, query);
      const own = { entry, rank, isa, href: page + (fitted?.anchor ?? "") };
      if (compare(own, best) <= 0) best = own;
    }
    return best;
  }

  /**
   * The reader's ISA wins over letter case, and loses to a modifier that it lacks.
   * @param {Match} a
   * @param {Match} b
   * @returns {number}
   */
  function compare(a, b) {
    /** @type {(match: Match) => number} */
    const cost = ({ rank, isa }) => rank + (isa === currentIsa ? 0 : 1 / 50);
    return cost(a) - cost(b);
  }

  /**
   * @param {string} href
   * @param {string} text
   * @returns {HTMLAnchorElement}
   */
  function link(href, text) {
    return Object.assign(document.createElement("a"), { href: root + href, textContent: text });
  }

  /**
   * @param {...(Node | string)} children
   * @returns {HTMLLIElement}
   */
  function item(...children) {
    const element = document.createElement("li");
    element.append(...children);
    return element;
  }

  /**
   * @param {Match} match
   * @returns {HTMLLIElement}
   */
  function result({ entry, isa, href }) {
    const homes = document.createElement("small");
    for (const [home, page] of entry.pages) {
      homes.append(Object.assign(link(page, home), { ariaCurrent: home === isa ? "true" : null }), " ");
    }
    const summary = Object.assign(document.createElement("p"), {
      textContent: entry.summary.replaceAll("`", ""),
    });
    return item(link(href, entry.name), " ", homes, summary);
  }

  function search() {
    const text = input.value.trim();
    const query = parse(text);
    const matches = window.sassureIndex.entries.map((entry) => match(entry, query));
    const found = matches.filter(({ rank }) => rank < Infinity).sort(compare);
    const items = found.slice(0, MAX_RESULTS).map(result);
    if (query.isa !== undefined && query.words.length === 0) {
      items.push(item(link(`isa/${query.isa}.html`, query.isa)));
    }
    const isBare = /^0x[0-9a-f]+/i.test(query.head);
    if (isBare || /\/\*\s*0x[0-9a-f]+/i.test(text)) {
      const word = encodeURIComponent(isBare ? query.words.join(" ") : text);
      const href = `split.html#${query.isa ?? currentIsa ?? ""}:${word}`;
      // A whole line of a listing leads to its instruction first.
      const place = isBare ? 0 : Math.min(items.length, 1);
      items.splice(place, 0, item(link(href, "Split this word into its fields")));
    }
    results.replaceChildren(...(items.length > 0 ? items : [item("Nothing matches.")]));
    results.hidden = text === "";
  }

  input.addEventListener("input", search);
  document.addEventListener("click", (event) => {
    if (event.target !== input) results.hidden = true;
  });
  document.addEventListener("keydown", (event) => {
    const stops = [input, .../** @type {NodeListOf<HTMLElement>} */ (results.querySelectorAll("li > a"))];
    const at = stops.indexOf(/** @type {HTMLElement} */ (event.target));
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
    if (event.key === "/" && !isTyping) input.focus();
    else if (at < 0 || results.hidden) return;
    else if (event.key === "Escape") results.hidden = true;
    else if (event.key === "Enter" && at === 0) stops[1]?.click();
    else if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else return;
    event.preventDefault();
  });
})();
