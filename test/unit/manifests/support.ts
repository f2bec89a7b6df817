import { Readable } from "node:stream";
import { expect } from "vitest";
import { problemText, TrueupError } from "../../../src/core/errors.js";
import { readManifests } from "../../../src/manifests/read.js";
import { isolated } from "../../support/programs.js";

export const CANARY = "hunter2canary";

export function configMap(name, rest = "") {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;
}

export function read(sources, cwd, options = {}) {
  return readManifests(sources, { cwd, env: isolated().env, ...options });
}

export function readText(content) {
  return read(["-"], "/", { stdin: Readable.from([Buffer.from(content)]) });
}

/** `name file:line` for each object. */
export async function places(reading) {
  const { manifests } = await reading;
  return manifests.map(({ object, source }) => `${object.metadata.name} ${source.file}:${source.line}`);
}

/** Each problem of a reading that must fail. */
export async function problems(reading) {
  const error = await reading.then(
    () => "no error",
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(TrueupError);
  expect(error.code).toBe("input");
  return error.problems.map(problemText);
}

export async function problem(reading) {
  const all = await problems(reading);
  expect(all).toHaveLength(1);
  return all[0];
}
