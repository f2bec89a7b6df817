import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { signatureFault, withoutSignature } from "../../../tools/binary/signature.js";
import { succeed } from "../../../tools/run.js";
import { files } from "../../support/files.js";
import type { Loose } from "../../support/objects.js";
import { releaseOf } from "../../support/release.js";

const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest();

test("krew, Homebrew and the checksums each lead to the archive of the right platform", async () => {
  const folder = await releaseOf((platform) => `echo ${platform}`, "https://example.com/v1/");
  const read = (name: string) => readFileSync(join(folder, name), "utf8");
  const { spec } = load(read("trueup-krew.yaml")) as Loose;
  expect(spec.version).toBe(`v${manifest.version}`);

  const found = [];
  for (const { selector, uri, sha256: digest, bin } of spec.platforms) {
    const { os, arch } = selector.matchLabels;
    const name = uri.replace("https://example.com/v1/", "");
    expect(sha256(readFileSync(join(folder, name))).toString("hex")).toBe(digest);
    expect(read("checksums.txt")).toContain(`${digest}  ${name}\n`);
    const cwd = files();
    await succeed(
      os === "windows" ? "unzip" : "tar",
      [os === "windows" ? "-q" : "-xzf", join(folder, name)],
      { cwd },
    );
    expect(readdirSync(cwd).sort()).toEqual(["LICENSE", "THIRD-PARTY.txt", bin]);
    expect(await succeed(join(cwd, bin), [])).toBe(`${os}/${arch}\n`);
    found.push(`${os}/${arch}/${bin}`);
    if (os === "windows") continue;
    const system = read("trueup.rb")
      .split("\n\n")
      .find((part) => part.includes(os === "linux" ? "on_linux" : "on_macos"));
    expect(system).toContain(
      `on_${arch === "arm64" ? "arm" : "intel"} do\n      url "${uri}"\n      sha256 "${digest}"`,
    );
  }
  expect(found).toEqual([
    ...["linux/amd64/trueup", "linux/arm64/trueup", "darwin/amd64/trueup", "darwin/arm64/trueup"],
    "windows/amd64/trueup.exe",
  ]);
  expect(read("trueup.rb")).toContain('homepage "https://example.com/\\#$home"');
});

/** A Mach-O file of two and a half pages of 256 bytes, with one segment and a signature. */
function signedFile(): Buffer {
  const [code, signature] = [Buffer.alloc(640), Buffer.alloc(60)];
  const little = {
    16: 2,
    20: 88,
    32: 0x19,
    36: 72,
    72: 512,
    80: 284,
    104: 0x1d,
    108: 16,
    112: 640,
    116: 156,
  };
  for (const [at, value] of Object.entries(little)) code.writeUInt32LE(value, Number(at));
  code.write("__LINKEDIT", 40);
  for (const [at, value] of Object.entries({ 8: 1, 16: 20, 36: 40, 52: 640, 56: 8 }))
    signature.writeUInt32BE(value, Number(at));
  return Buffer.concat([code, signature, ...[0, 256, 512].map((at) => sha256(code.subarray(at, at + 256)))]);
}

test("a macOS signature that does not match its file is noticed, and can be removed", () => {
  const file = signedFile();
  expect(signatureFault(file)).toBeUndefined();
  file[639] = 1;
  expect(signatureFault(file)).toBe("page 2 does not match its signature");
  file.writeUInt32BE(512, 640 + 52);
  expect(signatureFault(file)).toBe("its signature covers only a part of it");

  const bare = withoutSignature(file);
  expect(signatureFault(bare)).toBe("it is not signed");
  const [commands, commandBytes, segmentBytes] = [16, 20, 80].map((at) => bare.readUInt32LE(at));
  expect([bare.length, commands, commandBytes, segmentBytes]).toEqual([640, 1, 72, 128]);
});
