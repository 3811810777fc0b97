// Drives the site from disk in headless Chromium. $SASSURE names the binary, and $CHROMIUM the browser if it
// is not `chromium` on the PATH. $CUOBJDUMP lists, as a PATH does, releases of that tool that between them
// read all the test cubins.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const sassure = process.env.SASSURE ?? here("../../../target/debug/sassure");
const cuobjdumps = (process.env.CUOBJDUMP ?? "cuobjdump").split(delimiter);
const folder = mkdtempSync(join(tmpdir(), "sassure-site-"));
const address = (path) => pathToFileURL(join(folder, path)).href;
const problems = [];
let browser, page;

before(async () => {
  execFileSync(sassure, ["view", "-o", join(folder, "site")]);
  execFileSync(sassure, ["view", "-o", join(folder, "hostile"), "--spec", here("hostile.isa")]);
  const onPath = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) });
  page = await browser.newPage({ offline: true });
  page.on("pageerror", (error) => problems.push(error.message));
  page.on(
    "requestfailed",
    (request) => request.failure().errorText.includes("ABORTED") || problems.push(request.url()),
  );
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

const pagesOf = (site) =>
  readdirSync(join(folder, site), { recursive: true })
    .filter((path) => path.endsWith(".html"))
    .map((path) => address(join(site, path)));

const textOf = (path) => readFileSync(fileURLToPath(path), "utf8");
const sample = (all, count) => all.filter((_, index) => index % Math.ceil(all.length / count) === 0);

const run = (command, ...options) =>
  spawnSync(command, options, { encoding: "utf8", maxBuffer: 1 << 28 }).stdout ?? "";
const jsonLines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);

async function split(word, isa) {
  await page.selectOption("#isa", isa);
  await page.fill("#word", word);
  await page.waitForFunction((word) => document.querySelector("#split").dataset.word === word, word);
  const fields = await page.$$eval("#split tr", (rows) =>
    rows.map(({ cells }) => ({
      name: cells[1].textContent,
      bits: cells[0].textContent,
      value: cells[2].textContent,
    })),
  );
  const [text, heading] = await page.locator("#split h2, #split h3").allTextContents();
  return { text, heading, fields };
}

/** The text that each ISA gives the word that is shown. */
const readings = () =>
  page.$$eval("#readings a", (tabs) =>
    Object.fromEntries(tabs.map((tab) => [tab.textContent, tab.closest("li").firstChild.textContent])),
  );

/** Pastes each text with no ISA chosen, and gives what the page shows for `isa`. */
const pasteEach = (pastes, isa) =>
  page.evaluate(
    async ([pastes, isa]) => {
      const input = document.getElementById("word");
      const output = document.getElementById("split");
      const shown = [];
      for (const paste of pastes) {
        const isUpdated = new Promise((resolve) => {
          const observer = new MutationObserver(() => resolve(observer.disconnect()));
          observer.observe(output, { attributes: true });
        });
        input.value = paste;
        input.dispatchEvent(new Event("input"));
        await isUpdated;
        const tab = [...output.querySelectorAll("#readings a")].find((tab) => tab.textContent === isa);
        shown.push(tab?.closest("li").firstChild.textContent);
      }
      return shown;
    },
    [pastes, isa],
  );

/**
 * The lines that `cuobjdump` prints for each instruction, by kernel and offset. They are its own, and
 * the next for a high half, or else its bundle's control word above it.
 */
function dumpedInstructions(cubin, hasBundles) {
  const dumps = cuobjdumps.map((tool) => run(tool, "-sass", cubin));
  const dump = dumps.find((text) => text.includes("/* 0x"));
  assert.ok(dump, `no cuobjdump reads ${cubin}`);
  const pastes = new Map();
  const lines = dump.split("\n");
  let kernel, control;
  for (const [index, line] of lines.entries()) {
    kernel = /Function : (\S+)/.exec(line)?.[1] ?? kernel;
    const offset = /^\s*\/\*([0-9a-f]+)\*\//.exec(line)?.[1];
    if (offset === undefined) continue;
    const at = Number.parseInt(offset, 16);
    if (hasBundles && at % 32 === 8) control = lines[index - 1];
    const own = hasBundles && line.includes("/* 0x") ? [line] : [line, lines[index + 1]];
    pastes.set(`${kernel} ${at}`, (hasBundles ? [control, ...own] : own).join("\n"));
  }
  return pastes;
}

async function search(from, query) {
  await page.goto(address(`site/${from}`));
  await page.fill("#search", query);
  await page.keyboard.press("Enter");
  await page.waitForURL((url) => url.href !== address(`site/${from}`));
  return decodeURI(page.url().slice(address("site/").length));
}

test("each search opens the right page", async () => {
  for (const [from, query, opened] of [
    ["index.html", "ULEA sm_75", "isa/sm_75/ULEA.html"],
    ["isa/sm_90.html", "sm_75 ulea", "isa/sm_75/ULEA.html"],
    ["index.html", "ULEA sm_90a", "isa/sm_90/ULEA.html"],
    ["index.html", "ULEA SM87", "isa/sm_86/ULEA.html"],
    ["index.html", "sm_75", "isa/sm_75.html"],
    ["index.html", "ld.global.nc", "isa/ptx/ld.html"],
    ["isa/sm_80.html", "ld.global.nc.v4.f32 {%f1, %f2, %f3, %f4}, [%rd1];", "isa/ptx/ld.html"],
    ["index.html", "mbarrier.try_wait", "isa/ptx/mbarrier.try_wait.html"],
    ["index.html", "@%p1 mbarrier.try_wait.parity.shared::cta.b64", "isa/ptx/mbarrier.try_wait.html"],
    ["index.html", "cp.async.bulk.tensor.2d", "isa/ptx/cp.async.bulk.tensor.html"],
    ["index.html", "mov", "isa/ptx/mov.html"],
    ["isa/sm_75.html", "mov", "isa/sm_75/MOV.html"],
    ["isa/sm_86.html", "@!P0 IMAD.WIDE.U32 R2, R0, R5, c[0x0][0x160] ;", "isa/sm_86/IMAD.WIDE.html"],
    ["isa/sm_75.html", "/*0078*/  @P0 BRA 0x158 ;  /* 0x000000d000000947 */", "isa/sm_75/BRA.html"],
    ["isa/sm_75.html", "IMAD.MOV.U32", "isa/sm_75/IMAD.html"],
    ["isa/sm_80.html", "ULEA_UR_UP_UR_UR_I", "isa/sm_80/ULEA.html#key-ULEA_UR_UP_UR_UR_I"],
    ["isa/sm_80.html", "IADD3_R_P_P_R_c[I][I]_R", "isa/sm_80/IADD3.html#key-IADD3_R_P_P_R_c[I][I]_R"],
    ["index.html", "LDG", "isa/sm_120/LDG.html"],
    ["isa/sm_70/FADD.html", "LDG", "isa/sm_70/LDG.html"],
    ["isa/sm_90.html", "LDG.E.CI", "isa/sm_61/LDG.html"],
    ["isa/sm_90.html", "xmad.psl.cbcc", "isa/sm_61/XMAD.html"],
    ["index.html", ".CBCC", "isa/sm_61/XMAD.html"],
    ["isa/sm_75.html", "shuffle", "isa/sm_75/SHFL.html"],
    ["isa/sm_50.html", "three_x", "isa/sm_50/XMAD.html#theorem-three_xmad_multiply"],
  ]) {
    assert.equal(await search(from, query), opened, query);
    if (opened.includes("#")) assert.equal(await page.locator(":target").count(), 1, query);
  }
  await page.fill("#search", "zzzz");
  assert.equal(await page.textContent("#results"), "Nothing matches.");
});

test("search and links lead from page to page", async () => {
  await page.goto(address("site/isa/sm_70.html"));
  await page.keyboard.press("/");
  await page.keyboard.type("lea");
  await page.keyboard.press("Enter");
  await page.waitForURL("**/isa/sm_70/LEA.html");
  await page.click(".tabs >> text=sm_75");
  await page.click("h1 a");
  await page.click("text=Compare with sm_70");
  await page.waitForURL("**/changes/sm_70-sm_75.html");
  assert.match(await page.textContent("#changed + table"), /only in sm_75: .*IADD3_R_P_P_R_UR_R/);
  await page.click(`#added + table a >> text="ULEA"`);
  await page.click("a.word >> nth=0");
  await page.click("#split h3 a");
  await page.waitForURL("**/isa/sm_75/ULEA.html#form-ULEA-register-narrow");
  await page.click(`#relatives >> text="LEA"`);
  await page.click(`#relatives >> text="IADD3"`);
  await page.click(`#counterparts >> text="add"`);
  await page.waitForURL("**/isa/ptx/add.html");
  await page.click(`#counterparts >> text="FADD"`);
  await page.waitForURL("**/isa/sm_120/FADD.html");
});

test("a rename is not shown as a loss", async () => {
  for (const [pair, old, renamed] of [
    ["sm_89-sm_90", "RED", "REDG"],
    ["sm_90-sm_100", "ULDC", "LDCU"],
    ["sm_103-sm_107", "SYNCS.EXCH.64", "USYNCS.EXCH.64"],
  ]) {
    await page.goto(address(`site/changes/${pair}.html`));
    const names = (section) => page.locator(`${section} + table td:first-child`).allTextContents();
    assert.ok((await names("#renamed")).includes(`${old} → ${renamed}`), pair);
    assert.ok(!(await names("#removed")).includes(old), pair);
    assert.ok(!(await names("#added")).includes(renamed), pair);
  }
  // Turing's `LD` gained an optional predicate, which gave its form another key.
  await page.goto(address("site/changes/sm_70-sm_75.html"));
  assert.doesNotMatch(await page.textContent("#changed + table"), /Forms only in sm_70/);
});

test("every instruction of the test cubins, pasted from cuobjdump, shows disasm's text", async () => {
  await page.goto(address("site/split.html"));
  const kernels = here("../../../cli/tests/kernels");
  const known = await page.evaluate(() => window.sassureIndex.isas);
  const seen = new Set();
  let count = 0;
  for (const name of readdirSync(kernels).filter((name) => name.endsWith(".cubin"))) {
    const instructions = jsonLines(run(sassure, "disasm", "--json", join(kernels, name)));
    const isa = known[instructions[0].isa.replace(/[af]$/, "")];
    const dumped = dumpedInstructions(join(kernels, name), ["sm_50", "sm_52", "sm_61"].includes(isa));
    count += instructions.length;
    // The same word with the same text would only be tested again.
    const fresh = instructions.filter(({ word, text }) => {
      const identity = `${isa} ${word} ${text}`;
      return !seen.has(identity) && seen.add(identity);
    });
    const pastes = fresh.map(({ kernel, offset }) => dumped.get(`${kernel} ${offset}`) ?? "");
    const shown = await pasteEach(pastes, isa);
    for (const [index, { text }] of fresh.entries()) {
      assert.equal(shown[index], text, `${name}\n${pastes[index]}`);
    }
  }
  assert.ok(count > 3500, String(count));
});

test("random instructions of every form print as `vectors` has them", async () => {
  // RV32IM has registers with names, and branches that count from their own address.
  const own = ["--spec", here("../../../examples/rv32im")];
  execFileSync(sassure, ["view", "-o", join(folder, "rv32im"), ...own]);
  for (const isa of ["sm_10", "sm_61", "sm_86", "sm_107", "rv32im"]) {
    const [site, spec] = isa === "rv32im" ? [isa, own] : ["site", []];
    await page.goto(address(`${site}/split.html`));
    const options = ["--isa", isa, "--kind", "encoding", "--count", "2000", ...spec];
    const vectors = jsonLines(run(sassure, "vectors", ...options));
    assert.equal(vectors.length, 2000);
    const words = vectors.map(({ word, control = "0x0", offset }) => ({
      digits: (control === "0x0" ? "" : control.slice(2)) + word.slice(2),
      offset,
    }));
    const texts = await page.evaluate(
      async ([isa, words]) => {
        const texts = [];
        for (const { digits, offset } of words) {
          const reading = await window.sassureDecode(isa, { digits, text: "" });
          texts.push(reading && window.sassurePrint(reading, BigInt(offset)));
        }
        return texts;
      },
      [isa, words],
    );
    for (const [index, { text, word }] of vectors.entries()) assert.equal(texts[index], text, word);
  }
});

test("floats print as `explain` prints them, at the edges of their formats", async () => {
  await page.goto(address("site/split.html"));
  // The first has 21 digits, so rounding it to 20 is a tie.
  const singles = "31000000 4e6e6b28 4e6e6b27 38d1b717 38d1b718 00000001 7f7fffff 80000000 ff800000 7f800001";
  for (const bits of singles.split(" ")) {
    const word = `0x000fc20000000000${bits}01007421`;
    const [{ text }] = jsonLines(run(sassure, "explain", word, "--isa", "sm_107", "--json"));
    assert.equal((await split(word, "sm_107")).text, text);
  }
});

test("a word shows each ISA's reading, and the address keeps it", async () => {
  await page.goto(address("site/split.html"));
  await split("/*0030*/ UMOV UR4, URZ ; /* 0x0000003f00047c82 */\n /* 0x000fe20008000000 */", "");
  const shown = await readings();
  assert.deepEqual([shown.sm_75, shown.sm_120], ["UMOV UR4, URZ", "UMOV UR4, UR63"]);
  assert.equal(await page.textContent("#readings li"), "UMOV UR4, URZ as pastedsm_75sm_80sm_86sm_89sm_90");
  await page.click("#readings >> text=sm_90");
  await page.waitForURL("**/split.html#sm_90:0x000fe200080000000000003f00047c82&at=0x30");
  await page.reload();
  assert.equal(await page.textContent("#split h2"), "UMOV UR4, URZ");
  assert.deepEqual(await readings(), shown);

  await split(run(cuobjdumps[0], "-sass", here("../../../cli/tests/kernels/sm_50.cubin")), "");
  await page.selectOption("#line", "/*0028*/ SHR.U32 R0, R2.reuse, 0x1e");
  await page.waitForURL("**/split.html#sm_50:0x3828000001e70200&at=0x28&control=0x001fc800fec20ff1");
  await page.reload();
  assert.equal(await page.textContent("#split h2"), "SHR.U32 R0, R2.reuse, 0x1e");
});

test("words split as `explain` splits them", async () => {
  const examples = pagesOf("site").flatMap((path) => [...textOf(path).matchAll(/split\.html#(\w+):(\w+)/g)]);
  const words = sample(examples, 130).map(([, isa, word]) => [isa, word]);
  await page.goto(address("site/split.html"));
  const outcomes = { split: 0, refused: 0 };
  for (const [index, [isa, example]] of words.entries()) {
    const bits = (example.length - 2) * 4;
    const flipped =
      BigInt(example) ^ (1n << BigInt((index * 37) % bits)) ^ (1n << BigInt((index * 11 + 5) % bits));
    for (const word of [example, `0x${flipped.toString(16).padStart(bits / 4, "0")}`]) {
      const [explained = {}] = jsonLines(run(sassure, "explain", word, "--isa", isa, "--json"));
      const { key, form, text, fields = [] } = explained;
      const heading = form && `${key} ${isa} ${form}`;
      assert.deepEqual(await split(word, isa), { text, heading, fields }, word);
      outcomes[form ? "split" : "refused"]++;
    }
  }
  assert.ok(outcomes.split > 150 && outcomes.refused > 5, JSON.stringify(outcomes));
  const pasted = await split("/* 0x0000000300007802 */ /* 0x000fe20000000f00 */", "sm_75");
  assert.equal(pasted.heading, "MOV_R_I_I sm_75 MOV/immediate");
});

test("no page has an empty example or a rule as its source", () => {
  const flawed = pagesOf("site").filter((path) => /if :|the spec requires <code>/i.test(textOf(path)));
  assert.deepEqual(flawed, []);
});

test("the front page is short, and the index keeps its headings in sight", async () => {
  await page.goto(address("site/index.html"));
  assert.ok((await page.evaluate(() => document.documentElement.scrollHeight)) < 2000);
  await page.click("nav >> text=Index");
  const heading = page.locator("thead >> text=sm_90");
  const before = await heading.boundingBox();
  await page.locator("#instructions >> text=XMAD").first().scrollIntoViewIfNeeded();
  assert.equal((await heading.boundingBox()).y, before.y);
});

test("pages are no wider than a phone", async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  const tops = ["index", "instructions", "key", "changes"].map((name) => address(`site/${name}.html`));
  for (const path of [...sample(pagesOf("site"), 80), ...tops]) {
    await page.goto(path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
  }
  await page.goto(address("site/isa/sm_75/ULEA.html"));
  const clipped = await page.$$eval(".bits i", (numbers) =>
    numbers.filter((number) => {
      const { width } = number.getBoundingClientRect();
      return width === 0 || number.scrollWidth > number.parentElement.clientWidth + 1;
    }),
  );
  assert.equal(clipped.length, 0);
});

test("no link is dead", async () => {
  const [anchors, links] = [new Set(), new Set()];
  for (const path of pagesOf("site")) {
    anchors.add(path);
    const text = textOf(path);
    for (const [, id] of text.matchAll(/<\w+ [^>]*?\bid="([^"]*)"/g)) anchors.add(`${path}#${id}`);
    for (const [, href] of text.matchAll(/<a [^>]*?\bhref="([^"]*)"/g)) {
      links.add(new URL(href.replace(/split\.html#.*/, "split.html"), path).href);
    }
  }
  const indexed = await page.evaluate(() =>
    window.sassureIndex.entries.flatMap(({ pages }) => pages.map(([, path]) => path)),
  );
  for (const path of indexed) links.add(`${address("site")}/${path}`);
  assert.ok(links.size > 500);
  assert.deepEqual(
    [...links].filter((link) => !anchors.has(link)),
    [],
  );
});

test("a user's text stays text", async () => {
  const isHarmless = () =>
    window.hacked === undefined && !document.querySelector("img, svg, hr, marquee, [href^=java]");
  for (const path of pagesOf("hostile")) {
    await page.goto(path);
    await page.fill("#search", "evil");
    assert.match(await page.textContent("#results"), /<img src=x .* a\*b\*c/);
    assert.ok(await page.evaluate(isHarmless), path);
  }
  await page.goto(address("hostile/split.html"));
  assert.equal((await split("0x001a", "")).fields[0].value, "<i>2");
  assert.match(await page.textContent("#split"), /illegal: <img/);
  assert.ok(await page.evaluate(isHarmless));
});

test("no script failed, and nothing was missing", () => assert.deepEqual(problems, []));
