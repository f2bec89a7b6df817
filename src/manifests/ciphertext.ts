// The signs of a value that SOPS has encrypted. Every run looks for them; the rest of decrypt/ is loaded on demand.
import type { Problem } from "../core/errors.js";
import { entries, type Json } from "../core/objects/json.js";
import { describe, kindOf, type Manifest, refOf } from "../core/objects/object.js";

const START = "ENC[AES256_GCM,";
/** `START` in base64 at each of its three offsets, and a line end, which may fall within it. Decoding every value costs more. */
const ENCODED_STARTS = [...[0, 1, 2].map((offset) => btoa(START.slice(offset, offset + 12))), "\n"];
const VALUE = String.raw`ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:\w+\]`;
const WITHIN = new RegExp(VALUE);
const WHOLE = new RegExp(`^${VALUE}$`);

export function mayBeEncrypted(text: string): boolean {
  return text.includes(START);
}

export function isCiphertext(value: unknown): value is string {
  return typeof value === "string" && WHOLE.test(value);
}

/** A Secret whose value is still encrypted would be deployed without complaint, as a wrong password. */
export function encryptedSecretValue({ object, source }: Manifest): Problem | undefined {
  if (kindOf(object) !== "Secret") return undefined;
  const holds = (value: Json): boolean =>
    typeof value === "string" && mayBeEncrypted(value) && WITHIN.test(value);
  const encodes = (value: Json): boolean =>
    typeof value === "string" &&
    ENCODED_STARTS.some((start) => value.includes(start)) &&
    holds(Buffer.from(value, "base64").toString());
  const [key] =
    entries(object.stringData).find(([, value]) => holds(value)) ??
    entries(object.data).find(([, value]) => holds(value) || encodes(value)) ??
    [];
  if (key === undefined) return undefined;
  const message = `the value of ${key} in ${describe(refOf(object))} is still encrypted with SOPS. Only a manifest or a chart's values file that has its sops metadata is decrypted, and not the input of a secretGenerator or a file within a chart`;
  return { message, source };
}
