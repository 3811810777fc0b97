// The word splitter: shows how each ISA reads a word, grouped by text, and the fields of each reading.
// The address keeps the word, as `#ISA:WORD&at=OFFSET&control=WORD`. All but the word is optional.

(() => {
  const input = /** @type {HTMLTextAreaElement} */ (document.getElementById("word"));
  const isaMenu = /** @type {HTMLSelectElement} */ (document.getElementById("isa"));
  const lineMenu = /** @type {HTMLSelectElement} */ (document.getElementById("line"));
  const output = /** @type {HTMLElement} */ (document.getElementById("split"));
  const isas = [...isaMenu.options].map(({ value }) => value).filter(Boolean);
  /** Counts the updates, so that a slow one does not overwrite a later one. */
  let updates = 0;

  /**
   * @param {string} tag
   * @param {object} properties
   * @param {...(Node | string)} children
   * @returns {HTMLElement}
   */
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  /** @type {(offset: bigint) => string} */
  const offsetComment = (offset) => `/*${offset.toString(16).padStart(4, "0")}*/`;

  /**
   * @param {string} isa
   * @param {PastedWord} word
   * @returns {string}
   */
  function address(isa, { digits, offset, control }) {
    const place = offset === undefined ? "" : `&at=0x${offset.toString(16)}`;
    return `#${isa}:0x${digits}${place}${control === undefined ? "" : `&control=0x${control}`}`;
  }

  /**
   * @param {Reading} reading
   * @param {DecodedField} field
   * @returns {string}
   */
  function spell({ decoder, value }, field) {
    const { named, prefix } = decoder.names[field.names];
    const bits = value(field.value);
    const number = field.signed ? BigInt.asIntN(decoder.terms[field.value][1], bits) : bits;
    const size = number < 0n ? -number : number;
    const digits = `${number < 0n ? "-" : ""}${size < 10n ? size : `0x${size.toString(16)}`}`;
    return named[String(bits)] ?? (prefix === null ? digits : prefix + bits);
  }

  /**
   * @param {Reading} reading
   * @returns {HTMLElement}
   */
  function fieldTable(reading) {
    const { decoder, form, lacksControl } = reading;
    const fields = form.fields.map((index) => decoder.fields[index]);
    const rows = fields
      .filter(({ low }) => !lacksControl || low < form.length)
      .map((field) =>
        element(
          "tr",
          {},
          element("td", { className: "quiet" }, field.bits),
          element("td", {}, element("code", { className: field.category }, field.name)),
          element("td", {}, element("code", {}, spell(reading, field))),
          element("td", {}, field.doc.replaceAll("`", "")),
        ),
      );
    return element("div", { className: "scroll" }, element("table", { className: "fields" }, ...rows));
  }

  /**
   * The fields are those of the chosen ISA, or else of the newest that reads the word so.
   * @param {string} text
   * @param {Reading[]} readings
   * @param {string} chosen
   * @returns {HTMLElement}
   */
  function details(text, readings, chosen) {
    const reading = readings.find(({ isa }) => isa === chosen) ?? readings[readings.length - 1];
    const { isa, form, value, lacksControl } = reading;
    const broken = form.legality.filter(([holds]) => value(holds) === 0n);
    const remarks = broken.map(([, why]) => `It is illegal: ${why}.`);
    if (lacksControl) remarks.push("Its scheduling control is in another word, so the text has no .reuse.");
    return element(
      "section",
      { className: "form" },
      element("h2", {}, element("code", {}, text)),
      element(
        "h3",
        {},
        element("a", { href: form.page }, form.key),
        " ",
        element("span", { className: "quiet" }, `${isa} ${form.name}`),
      ),
      ...remarks.map((remark) => element("p", { className: "inferred" }, remark)),
      fieldTable(reading),
    );
  }

  /**
   * @param {[text: string, readings: Reading[]][]} groups
   * @param {PastedWord} word
   * @param {string} chosen
   * @returns {HTMLElement}
   */
  function overview(groups, word, chosen) {
    /** @type {(reading: Reading) => HTMLElement} */
    const tab = ({ isa }) =>
      element("a", { href: address(isa, word), ariaCurrent: isa === chosen ? "true" : null }, isa);
    const rows = groups.map(([text, readings]) =>
      element(
        "li",
        {},
        element("code", {}, text),
        isAsPasted(text, word) ? element("span", { className: "quiet" }, " as pasted") : "",
        element("div", { className: "tabs" }, ...readings.map(tab)),
      ),
    );
    return element("ul", { id: "readings" }, ...rows);
  }

  /** @type {(text: string, word: PastedWord) => boolean} */
  const isAsPasted = (text, word) => text.replace(/\s/g, "") === word.text.replace(/\s/g, "");

  /**
   * The readings by their texts. First is the chosen ISA's, then the one that was pasted, then the newest.
   * @param {PastedWord} word
   * @param {string} chosen
   * @returns {Promise<[text: string, readings: Reading[]][]>}
   */
  async function readingsOf(word, chosen) {
    /** @type {Map<string, Reading[]>} */
    const groups = new Map();
    const readings = await Promise.all(isas.map((isa) => window.sassureDecode(isa, word)));
    for (const reading of readings.reverse()) {
      if (reading === undefined) continue;
      const text = window.sassurePrint(reading, word.offset ?? 0n);
      groups.set(text, [reading, ...(groups.get(text) ?? [])]);
    }
    /** @type {(group: [string, Reading[]]) => number} */
    const priority = ([text, own]) =>
      2 * Number(own.some(({ isa }) => isa === chosen)) + Number(isAsPasted(text, word));
    return [...groups].sort((a, b) => priority(b) - priority(a));
  }

  /**
   * @param {PastedWord} word
   * @param {string} chosen
   * @returns {Promise<HTMLElement[]>}
   */
  async function split(word, chosen) {
    const groups = await readingsOf(word, chosen);
    if (groups.length === 0) return [element("p", {}, "The spec does not define this word, in any ISA.")];
    const own = groups.filter(([, readings]) => chosen === "" || readings.some(({ isa }) => isa === chosen));
    const shown = [overview(groups, word, chosen)];
    if (own.length === 0) {
      shown.unshift(element("p", {}, `The spec does not define this word in ${chosen}. Other ISAs read it:`));
    }
    const [text, [first]] = groups[0];
    if (word.offset === undefined && window.sassurePrint(first, 16n) !== text) {
      shown.push(element("p", { className: "quiet" }, "The target is that of an instruction at offset 0."));
    }
    return [...shown, ...own.map(([text, readings]) => details(text, readings, chosen))];
  }

  /**
   * The ISA that a banner such as `code for sm_90a` names, or nothing.
   * @param {string | undefined} target
   * @returns {string}
   */
  function isaOf(target = "") {
    const names = new Map(Object.entries(window.sassureIndex.isas));
    const isa = names.get(target) ?? names.get(target.replace(/[af]$/, "")) ?? "";
    return isas.includes(isa) ? isa : "";
  }

  /** Reads the box afresh. */
  function read() {
    const { words, target } = window.sassurePaste(input.value);
    /** @type {(word: PastedWord) => HTMLOptionElement} */
    const option = ({ offset, text, digits }) =>
      new Option(`${offset === undefined ? "" : offsetComment(offset)} ${text || digits}`);
    lineMenu.replaceChildren();
    for (const word of words) lineMenu.append(option(word));
    lineMenu.hidden = words.length < 2;
    isaMenu.value = isaOf(target) || isaMenu.value;
    return update();
  }

  async function update() {
    const own = ++updates;
    const text = input.value;
    const chosen = isaMenu.value;
    const word = window.sassurePaste(text).words[lineMenu.selectedIndex];
    const complaint = text.trim() === "" ? "" : "There is no word in hex here.";
    const shown = word === undefined ? [element("p", {}, complaint)] : await split(word, chosen);
    if (own !== updates) return;
    output.replaceChildren(...shown);
    output.dataset.word = text;
    history.replaceState(null, "", word === undefined ? location.pathname : address(chosen, word));
  }

  function followLink() {
    const [, isa = "", rest = ""] = /^#([^:]*):(.*)$/.exec(location.hash) ?? [];
    const given = new URLSearchParams(`word=${rest}`);
    const word = given.get("word") ?? "";
    const offset = given.get("at") ?? "";
    const control = given.get("control");
    isaMenu.value = isas.includes(isa) ? isa : "";
    input.value = word;
    if (/^0x[0-9a-f]+$/i.test(offset)) {
      const above = control === null ? "" : `/* ${control} */\n`;
      input.value = `${above}${offsetComment(BigInt(offset))} /* ${word} */`;
    }
    read();
  }

  input.addEventListener("input", read);
  isaMenu.addEventListener("input", update);
  lineMenu.addEventListener("input", update);
  output.addEventListener("click", (event) => {
    // Choosing an ISA keeps what was pasted, which following the link would not.
    const tab = /** @type {HTMLElement} */ (event.target).closest("#readings a");
    if (tab === null || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    isaMenu.value = tab.textContent;
    update();
  });
  window.addEventListener("hashchange", followLink);
  followLink();
})();
