// kubectl converts files without a server under --local, so these need no cluster.
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../../src/core/objects/json.js";
import { parseYamlFile } from "../../../src/manifests/yaml/parse.js";
import { toYaml } from "../../../src/render/yaml.js";
import { kubectl } from "../../support/programs.js";
import { readText } from "./support.js";

const SEED = Number(process.env.TRUEUP_SEED ?? 1);
const HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: a\n";

async function throughKubectl(stdin, format) {
  return (await kubectl(["label", "--local", "-f", "-", "absent-", "-o", format], { stdin })).stdout;
}

async function bothSpecs(body) {
  const [ours, theirs] = await Promise.all([readText(HEAD + body), throughKubectl(HEAD + body, "json")]);
  return [ours.manifests[0].object.spec, parseJson(theirs).spec];
}

function joined(parts, maxLength) {
  return fc
    .array(fc.constantFrom(...parts), { minLength: 1, maxLength, size: "max" })
    .map((list) => list.join(""));
}

const nearLimit = fc
  .tuple(
    fc.constantFrom(2n ** 53n, 2n ** 63n, 2n ** 64n),
    fc.bigInt(-3n, 3n),
    fc.constantFrom("", "-", "+"),
    fc.constantFrom(["", 10], ["0x", 16], ["0", 8], ["0b", 2]),
  )
  .map(([limit, step, sign, [prefix, base]]) => sign + prefix + (limit + step).toString(base));
const mixedCase = fc.mixedCase(
  fc.constantFrom(..."y n yes no on off true false null t f ~ nan inf".split(" ")),
);
const scalar = fc
  .oneof(
    {
      weight: 8,
      arbitrary: joined(
        [
          ..."0011789__..-+eE:,",
          "0x",
          "0X",
          "0o",
          "0O",
          "0b",
          "0B",
          "f",
          "00",
          "e3",
          "e-7",
          "e400",
          "123456789",
        ],
        6,
      ),
    },
    nearLimit,
    mixedCase,
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
    fc
      .tuple(
        joined(["2024-"], 1),
        fc.constantFrom("1-2", "02-29", "02-30", "13-01"),
        fc.constantFrom("", "T1:02:03Z", " 10:00:00.5", "t23:59:59+01:00", "T25:00:00Z", "T10:00:00"),
      )
      .map((parts) => parts.join("")),
  )
  .filter((text) => !/^[,:]|^-$|:$/.test(text));
const scalars = [...new Set(fc.sample(scalar, { seed: SEED, numRuns: 8000 }))];

test("thousands of generated scalars have the value that kubectl gives them", async () => {
  const [ours, theirs] = await bothSpecs(`spec:\n${scalars.map((text) => `- ${text}\n`).join("")}`);
  // Both go through JSON, as they do on the way to the server.
  const sent = parseJson(stringifyJson(ours));
  expect(theirs).toHaveLength(scalars.length);
  expect(scalars.map((text, i) => [text, sent[i], theirs[i]]).filter(([, a, b]) => a !== b)).toEqual([]);
});

test("generated keys become the text that kubectl makes of them", async () => {
  const keys = scalars.filter((text) => {
    try {
      return parseYamlFile(Buffer.from(`${text}: 1`), "key").value;
    } catch {
      return false;
    }
  });
  expect(keys.length).toBeGreaterThan(scalars.length * 0.95);
  const [ours, theirs] = await bothSpecs(`spec:\n${keys.map((text) => `- ${text}: 1\n`).join("")}`);
  const pairs = keys.map((text, i) => [text, Object.keys(ours[i])[0], Object.keys(theirs[i])[0]]);
  expect(pairs.filter(([, a, b]) => a !== b)).toEqual([]);
});

test("tags, merges, block scalars and loose indentation read as in kubectl", async () => {
  const [ours, theirs] = await bothSpecs(`spec:
  tags: [!!binary aGk=, !custom 12, ! 12, !!str 12, !!int "12", !!float 1, !!bool "yes", !!null "", !!timestamp 2024-01-01, <<, =]
  x: &x {a: 1, b: 1}
  z: &z {a: 2, c: 2}
  first: {<<: [*x, *z]}
  overridden: {<<: *x, a: 3}
  late: {d: 4, a: 1, <<: *x}
  quoted: {"<<": *x}
  closed under its key: [
    "a",
  ]
  flat: {
"a": [
1, 2
],
\t"b": 2
}
  tabbed:\t[1,\t2]
  wrapped: "one
two

 three"
  single: 'it''s
here'
  escapes: "\\x41\\u00e9\\U0001F600\\e\\_\\N \\
    joined"
  folded: >
    a
    b

      c
  kept: |+
    a

  indented: |2-
      a
  urls: [http://a:1/b, a#b]
  last: |
    no line end`);
  expect(ours).toEqual(theirs);
});

test("generated values are written byte for byte as kubectl writes them, and read back the same", async () => {
  const words = ["word", "longer-word-here", " ", " ", " ", " ", "é", "日本"];
  const text = fc.oneof(
    scalar,
    joined([...words, ..."\n\n\t\r'\"\\#:-?[{&*!|>%@`,", "---", "...", "😀", "\x01", "\xa0"], 5),
    joined(words, 60),
    joined([...words, ...words, "\n", "'", ": "], 60),
    joined([...words, ...words, "\t", '"'], 60),
    fc.constant(""),
  );
  const key = fc.oneof(
    { weight: 4, arbitrary: joined([..."abAB_-./"], 4) },
    { weight: 2, arbitrary: joined([..."0129"], 3).map((digits) => `k${digits}`) },
    text.filter((t) => !/\d|^\xa0\xa0/.test(t)),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      text,
      text,
      fc.constantFrom(null, true, 7, -1.5, 1e-7, 1234567.5, 1e21, 12345678, 2n ** 63n - 1n),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 5, noNullPrototype: true }),
    ),
  }));
  const object = {
    apiVersion: "example.com/v1",
    kind: "Thing",
    metadata: { labels: {}, name: "a" },
    spec: fc.sample(value, { seed: SEED, numRuns: 1500 }),
  };
  const theirs = await throughKubectl(stringifyJson(object), "yaml");
  const ours = toYaml(object);
  expect(ours.slice(ours.indexOf("spec:"))).toBe(theirs.slice(theirs.indexOf("spec:")));
  expect((await readText(ours)).manifests[0].object).toEqual(object);
});
