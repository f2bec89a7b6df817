import { expect, test, vi } from "vitest";
import { portableSource } from "../../../src/config/starter.js";
import { parseSource, redactSource } from "../../../src/manifests/source.js";
import { expandPattern } from "../../../src/manifests/sources/folders.js";

vi.mock("node:path", async (original) => (await original()).win32);

test.each([
  ["C:\\k8s", "../k8s"],
  ["C:/k8s", "../k8s"],
  ["C://k8s", "../k8s"],
  [".\\k8s", "./k8s"],
  ["C:\\repo\\web.git\\a@b.yaml", "web.git/a@b.yaml"],
  ["\\\\host\\share\\k8s", "//host/share/k8s"],
])("%s is a path, and init writes it as %s", (path, portable) => {
  expect(parseSource(path)).toEqual({ path });
  expect(redactSource(path)).toBe(path);
  expect(expandPattern(path, "C:\\repo")).toEqual([path]);
  expect(portableSource(path, "C:\\repo")).toBe(portable);
});
