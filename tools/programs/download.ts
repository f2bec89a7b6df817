import { createHash } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { succeed } from "../run.js";
import type { Download } from "./packages.js";

async function fetchBytes(url: string, mirror: string | undefined): Promise<Buffer> {
  const address = mirror ? `${mirror}/${url.slice("https://".length)}` : url;
  try {
    const response = await fetch(address);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`${address}: ${(error as Error).cause ?? (error as Error).message}`);
  }
}

function checksumOf(file: string, listing: string): string | undefined {
  const lines = listing
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/));
  return lines.find(([, name = file]) => name === file)?.[0];
}

/** Puts a release's program into `folder`/bin, if it matches its maker's checksum. */
export async function download(
  { url, checksums, program, member }: Download,
  folder: string,
  mirror?: string,
): Promise<void> {
  const expected = checksumOf(basename(url), String(await fetchBytes(checksums, mirror)));
  const bytes = await fetchBytes(url, mirror);
  if (createHash("sha256").update(bytes).digest("hex") !== expected) {
    throw new Error(`${url} does not match its checksum in ${checksums}`);
  }
  const target = join(folder, "bin", program);
  if (member === undefined) return writeFileSync(target, bytes, { mode: 0o755 });
  await succeed("tar", ["-xzf", "-", "--no-same-owner", "-C", folder, member], { stdin: bytes });
  renameSync(join(folder, member), target);
}
