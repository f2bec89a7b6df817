// Packs executables into the files of a release.
import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fromRoot } from "../paths.js";
import { succeed } from "../run.js";
import { type Archive, homebrewFormula, krewManifest } from "./installers.js";
import { archiveName, BUN_VERSION, type Platform } from "./platforms.js";

export interface Built {
  readonly platform: Platform;
  /** In a folder of its own, where the licences are put beside it. */
  readonly file: string;
}

export interface Release {
  readonly folder: string;
  /** Where the folder's files will be served. */
  readonly baseUrl: string;
  readonly homepage: string;
  /** Those of the libraries in the bundle. */
  readonly licences: string;
}

const BUN_NOTICE = `Bun ${BUN_VERSION}

The executable contains the Bun runtime, under the MIT licence. Bun links JavaScriptCore, under the LGPL 2, and other
libraries. Their licences, and how to link Bun with another JavaScriptCore, are at
https://github.com/oven-sh/bun/blob/bun-v${BUN_VERSION}/LICENSE.md`;

async function pack({ platform, file }: Built, { folder, baseUrl, licences }: Release): Promise<Archive> {
  const cwd = dirname(file);
  copyFileSync(fromRoot("LICENSE"), join(cwd, "LICENSE"));
  writeFileSync(join(cwd, "THIRD-PARTY.txt"), `${BUN_NOTICE}\n\n${licences}`);
  const name = archiveName(platform);
  const operands = [join(folder, name), basename(file), "LICENSE", "THIRD-PARTY.txt"];
  if (platform.os === "windows") await succeed("zip", ["-qX", ...operands], { cwd });
  // Unpacked by root, the files would otherwise belong to whoever has the builder's user id.
  else await succeed("tar", ["--owner=0", "--group=0", "--numeric-owner", "-czf", ...operands], { cwd });
  const sha256 = createHash("sha256")
    .update(readFileSync(join(folder, name)))
    .digest("hex");
  return { platform, url: `${baseUrl.replace(/\/+$/, "")}/${name}`, sha256 };
}

export async function writeRelease(built: readonly Built[], release: Release): Promise<void> {
  const archives = await Promise.all(built.map((each) => pack(each, release)));
  const write = (name: string, text: string): void => writeFileSync(join(release.folder, name), text);
  const lines = archives.map(({ platform, sha256 }) => `${sha256}  ${archiveName(platform)}\n`);
  write("checksums.txt", lines.join(""));
  write("trueup-krew.yaml", krewManifest(archives, release.homepage));
  write("trueup.rb", homebrewFormula(archives, release.homepage));
}
