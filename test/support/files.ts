import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { dump } from "js-yaml";
import { inject } from "vitest";

/** Text and bytes are written as they are, an object as YAML, and a list as a stream of documents. */
export type Content = string | Uint8Array | object | readonly object[];

export function toYaml(objects: object | readonly object[]): string {
  return [objects]
    .flat()
    .map((object) => dump(JSON.parse(JSON.stringify(object))))
    .join("---\n");
}

/** Writes files into `folder`, by default a new one that lasts for the test run, and returns it. */
export function files(
  contents: Readonly<Record<string, Content>> = {},
  folder = mkdtempSync(join(inject("scratch"), "files-")),
): string {
  for (const [name, content] of Object.entries(contents)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "string" || content instanceof Uint8Array) writeFileSync(path, content);
    else
      writeFileSync(path, name.endsWith(".json") ? JSON.stringify(content, undefined, 2) : toYaml(content));
  }
  return folder;
}

/** The path of a file in test/fixtures/cases. */
export function caseFile(name: string, file: string): string {
  return fileURLToPath(new URL(`../fixtures/cases/${name}/${file}`, import.meta.url));
}
