import { expect, test } from "vitest";
import { withChecksumsOf } from "../../../src/manifests/sources/helm/checksums.js";

const [first, later] = ["a".repeat(64), "b".repeat(64)];
const output = (hash) => `  checksum/db: "${hash}"\n  token: ${hash}\n`;

test("only checksums are taken from the later render, and only if they pair up", () => {
  expect(withChecksumsOf(output(later), output(first))).toBe(
    `  checksum/db: "${later}"\n  token: ${first}\n`,
  );
  expect(withChecksumsOf(`  checksum/more: ${later}\n${output(later)}`, output(first))).toBe(output(first));
});
