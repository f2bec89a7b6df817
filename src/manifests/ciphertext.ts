// The signs of a value that SOPS has encrypted. Every run looks for them; the rest of decrypt/ is loaded on demand.
import type { Problem } from "../core/errors.js";
import { entries } from "../core/objects/json.js";
import { describe, kindOf, type Manifest, refOf } from "../core/objects/object.js";

const START = "ENC[AES256_GCM,";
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
  const decoded = entries(object.data).map(([key, value]) => [
    key,
    Buffer.from(String(value), "base64").toString(),
  ]);
  const [key] =
    [...entries(object.stringData), ...entries(object.data), ...decoded].find(
      ([, value]) => typeof value === "string" && WITHIN.test(value),
    ) ?? [];
  if (key === undefined) return undefined;
  const message = `the value of ${key} in ${describe(refOf(object))} is still encrypted with SOPS. Only a manifest or a chart's values file that has its sops metadata is decrypted, and not the input of a secretGenerator or a file within a chart`;
  return { message, source };
}
