import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { succeed } from "../../tools/run.js";
import { files } from "./files.js";
import { isolated, programPath } from "./programs.js";

/** Bech32 (BIP 173), in which age writes its X25519 keys. */
function bech32(prefix: string, bytes: Buffer): string {
  const bits = [...bytes].map((byte) => byte.toString(2).padStart(8, "0")).join("");
  const words = (bits.match(/.{1,5}/g) ?? []).map((each) => Number.parseInt(each.padEnd(5, "0"), 2));
  const codes = [...Buffer.from(prefix)];
  let sum = 1;
  for (const word of [
    ...codes.map((c) => c >> 5),
    0,
    ...codes.map((c) => c & 31),
    ...words,
    0,
    0,
    0,
    0,
    0,
    0,
  ]) {
    const top = sum >> 25;
    sum = ((sum & 0x1ffffff) << 5) ^ word;
    for (const [bit, term] of [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3].entries())
      if ((top >> bit) & 1) sum ^= term;
  }
  const check = [25, 20, 15, 10, 5, 0].map((shift) => ((sum ^ 1) >> shift) & 31);
  return `${prefix}1${[...words, ...check].map((word) => "qpzry9x8gf2tvdw0s3jn54khce6mua7l"[word]).join("")}`;
}

const { d = "", x = "" } = generateKeyPairSync("x25519").privateKey.export({ format: "jwk" });
const recipient = bech32("age", Buffer.from(x, "base64url"));

/** The `env` in which sops can decrypt what `encrypted` gives. The age key is new in each test process. */
export const AGE_KEY = { SOPS_AGE_KEY: bech32("age-secret-key-", Buffer.from(d, "base64url")).toUpperCase() };

/** The text as the pinned sops encrypts it: every value, or those under the keys that `only` matches. */
export async function encrypted(text: string, only?: string, type = "yaml"): Promise<string> {
  const file = join(files({ [`plain.${type}`]: text }), `plain.${type}`);
  const args = ["--encrypt", `--age=${recipient}`, ...(only ? [`--encrypted-regex=${only}`] : []), file];
  return succeed(programPath("sops"), args, isolated());
}
