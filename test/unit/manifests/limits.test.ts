import { truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { files } from "../../support/files.js";
import { configMap, problem, problems, read, readText } from "./support.js";

test("10,000 objects in 100 MB pass, and other work gets turns meanwhile", async () => {
  const data = `data:\n  k: ${"x".repeat(10_000)}\n`;
  const cwd = files({
    "all.yaml": Array.from({ length: 10_000 }, (_, i) => configMap(`c${i}`, data)).join("---\n"),
  });
  let turns = 0;
  const timer = setInterval(() => turns++, 1);
  const { manifests } = await read(["all.yaml"], cwd).finally(() => clearInterval(timer));
  expect(manifests).toHaveLength(10_000);
  expect(manifests.at(-1).source.line).toBe(69_994);
  expect(turns).toBeGreaterThan(1);
});

test("too large a file is refused unread, and an endless stream at the limit", async () => {
  const cwd = files({ "big.yaml": "" });
  truncateSync(join(cwd, "big.yaml"), 257 * 2 ** 20);
  expect(await problem(read(["big.yaml"], cwd))).toContain(
    "big.yaml: the input is larger than the limit of 256 MiB",
  );
  const chunk = Buffer.alloc(2 ** 20);
  async function* endless() {
    for (;;) yield chunk;
  }
  expect(await problem(read(["-"], cwd, { stdin: endless() }))).toContain("limit of 256 MiB");
});

const nested = (levels, inner = "1") => "[".repeat(levels) + inner + "]".repeat(levels);

test("200 levels of nesting pass, and more do not, also through an alias", async () => {
  const block = (levels) => Array.from({ length: levels }, (_, i) => `${" ".repeat(i)}a:\n`).join("");
  for (const body of [`a: ${nested(199)}`, block(200)]) {
    expect((await readText(configMap("a", body))).manifests).toHaveLength(1);
  }
  for (const body of [
    `a: ${nested(200)}`,
    block(201),
    `a: ${nested(100_000)}`,
    `a: &a ${nested(150)}\nb: ${nested(50, "*a")}`,
  ]) {
    expect(await problem(readText(configMap("a", body)))).toContain("deeper than the limit of 200 levels");
  }
});

test("aliases that multiply are refused, in one document or across many", async () => {
  const bomb = (levels) =>
    configMap(
      "a",
      `a0: &a0 x\n${Array.from({ length: levels }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(10)}]\n`).join("")}`,
    );
  expect(await problem(readText(bomb(12)))).toContain("aliases expand to more than the limit of 32 MiB");
  expect(await problem(readText(`${bomb(6)}---\n`.repeat(100)))).toContain("limit of 256 MiB");
});

test("too many objects are refused", async () => {
  const list = `apiVersion: v1\nkind: PodList\nitems: [&a {metadata: {name: a}}${",*a".repeat(100_000)}]`;
  expect(await problem(readText(list))).toContain("limit of 100,000 objects");
});

test("too long a value, or too many in one document, is refused", async () => {
  expect(await problem(readText(`a: ${"x".repeat(9 * 2 ** 20)}`))).toContain("limit of 8 MiB");
  expect(await problem(readText(`[${"1,".repeat(4_100_000)}]`))).toContain(
    "limit of 4,000,000 values in one document",
  );
});

test("reading stops at a thousand problems", async () => {
  const found = await problems(readText("a\n---\n".repeat(5000)));
  expect(found).toHaveLength(1001);
  expect(found.at(-1)).toBe("stopped after 1,000 problems");
});
