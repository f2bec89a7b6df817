import fc from "fast-check";
import { expect, test } from "vitest";
import { stringifyJson } from "../../../src/core/objects/json.js";
import { fullBudget } from "../../../src/manifests/limits.js";
import { parseDocuments } from "../../../src/manifests/yaml/parse.js";
import { readSimple } from "../../../src/manifests/yaml/simple.js";

const SEED = Number(process.env.TRUEUP_SEED ?? 1);

const BASE = `# head
a: one two # note
b:
  c: |
    text # not a note

      deeper
  "d e": 'it''s'
  f:
  - 1
  -   g: "x\\ty"
      h: []
  - - yes
    - |-
     i: j
  -
    k: {}
l:
    - m:
      - http://n/#o
p:
`;

const DAMAGE = [
  ..."  \n\n#-:|>'\"\\[]{},&*!?%@y0é😀\t\xa0",
  "",
  "",
  "",
  "",
  ": ",
  "- ",
  " #",
  "\n  ",
  "\n    ",
  "\n- ",
  "a: ",
  "|\n",
  "...",
  ".inf",
  "<<",
  "\\u00e9",
];

test("the fast path gives up on a damaged document, or reads it as js-yaml does", () => {
  const edit = fc.tuple(fc.nat(BASE.length), fc.nat(3), fc.constantFrom(...DAMAGE));
  const samples = fc.sample(fc.array(edit, { minLength: 1, maxLength: 3 }), {
    seed: SEED,
    numRuns: 15_000,
    unbiased: true,
  });
  let taken = 0;
  const differing = [];
  for (const edits of samples) {
    const text = edits
      .reduce((sofar, [at, cut, insert]) => sofar.slice(0, at) + insert + sofar.slice(at + cut), BASE)
      .toWellFormed();
    const simple = readSimple(text);
    if (!simple) continue;
    taken++;
    try {
      const [full] = parseDocuments({ text, line: 1 }, fullBudget(), () => differing.push(text));
      if (stringifyJson(full.value) !== stringifyJson(simple.value)) differing.push(text);
    } catch {
      differing.push(text);
    }
  }
  expect(differing.slice(0, 3)).toEqual([]);
  expect(taken).toBeGreaterThan(samples.length / 10);
});
