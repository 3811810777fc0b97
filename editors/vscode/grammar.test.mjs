// Runs the grammar on the engine that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import test from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

await oniguruma.loadWASM(readFileSync(createRequire(import.meta.url).resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(read("isa.tmLanguage.json")),
});
const grammar = await registry.loadGrammar("source.isa");

/** The innermost scope of the token that is exactly `word`. */
function scopeOf(line, word) {
  const { tokens } = grammar.tokenizeLine(line, textmate.INITIAL);
  return tokens.find((token) => line.slice(token.startIndex, token.endIndex).trim() === word)?.scopes.at(-1);
}

test("each kind of token has its scope", () => {
  for (const [line, word, scope] of [
    ['instr fence.tso " {d}" {', "fence.tso", "entity.name.function"],
    ['instr ADD " {a.type}{?, {n:dec}}" {', "{n:dec}", "variable.other.placeholder"],
    ["out d: Reg @ 0..3   /// The result.", "/// The result.", "comment.line.documentation"],
    ["out d: Reg @ 0..3", "out", "storage.modifier"],
    ["out d: Reg @ 0..3", "0", "constant.numeric"],
    ["out d: Reg @ 0..3", "..", "keyword.operator"],
    ["length: u5 @ 3", "length", "variable.other.member"],
    ["to: rel13(pc) @ 7", "rel13", "support.type"],
    ["use Load(0b010)", "Load", "entity.name.type"],
    ["d = fmul(f32, a, 0x1.8p-3, nearest);", "0x1.8p-3", "constant.numeric"],
    ["d = length(TABLE) +// if", "length", "entity.name.function"],
    ["d = length(TABLE) +// if", "// if", "comment.line.double-slash"],
    ['role nop "a // b"', "a // b", "string.quoted.double"],
    ["code { again: not a0, a0 {stall=1} } ensures true", "again", "entity.name.label"],
    ["code { again: not a0, a0 {stall=1} } ensures true", "ensures", "keyword.other"],
  ]) {
    assert.equal(scopeOf(line, word), `${scope}.isa`, `${word} in ${line}`);
  }
});

test("every keyword of the parser is highlighted", () => {
  const [, rule] = read("../../crates/lang/src/grammar.pest").match(/^keyword = @\{(.*?)\}/ms);
  const keywords = [...rule.matchAll(/"(\w+)"/g)].map((match) => match[1]);
  assert.ok(keywords.length > 40);
  for (const keyword of keywords) {
    assert.match(scopeOf(`${keyword} x`, keyword) ?? "", /^(keyword|storage)/, keyword);
  }
});

test("no string, comment or code runs on to the end of a built-in file", () => {
  const folder = "../../spec/isa/";
  const files = readdirSync(new URL(folder, import.meta.url), { recursive: true }).filter((name) => name.endsWith(".isa"));
  assert.ok(files.length > 100);
  for (const file of files) {
    let stack = textmate.INITIAL;
    for (const line of read(folder + file).split("\n")) {
      stack = grammar.tokenizeLine(line, stack).ruleStack;
    }
    assert.equal(stack.depth, 1, file);
  }
});
