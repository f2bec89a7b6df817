// The signs of a value that SOPS has encrypted. Every run looks for them; the rest of decrypt/ is loaded on demand.
import type { Problem } from "../core/errors.js";
import { entries, type Json, listAt, own, textAt } from "../core/objects/json.js";
import { describe, type KubeObject, kindOf, type Manifest, refOf } from "../core/objects/object.js";
import { podTemplateOf } from "../core/rules/references.js";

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

function encryptedKeyOf(secret: KubeObject): string | undefined {
  const holds = (value: Json): boolean =>
    typeof value === "string" && mayBeEncrypted(value) && WITHIN.test(value);
  const encodes = (value: Json): boolean =>
    typeof value === "string" &&
    ENCODED_STARTS.some((start) => value.includes(start)) &&
    holds(Buffer.from(value, "base64").toString());
  const [key] =
    entries(secret.stringData).find(([, value]) => holds(value)) ??
    entries(secret.data).find(([, value]) => holds(value) || encodes(value)) ??
    [];
  return key;
}

/** A whole encrypted file passes, since a pod can decrypt that itself. One value is useless without the file's metadata. */
function encryptedSettingOf(object: KubeObject): string | undefined {
  if (kindOf(object) === "ConfigMap")
    return entries(object.data).find(([, value]) => isCiphertext(value))?.[0];
  const spec = own(podTemplateOf(object)?.template, "spec");
  const variable = [...listAt(spec, "initContainers"), ...listAt(spec, "containers")]
    .flatMap((container) => listAt(container, "env"))
    .find((each) => isCiphertext(own(each, "value")));
  return textAt(variable, "name");
}

/** A value that is still encrypted would be deployed without complaint, as a wrong password. */
export function encryptedValue({ object, source }: Manifest): Problem | undefined {
  const key = kindOf(object) === "Secret" ? encryptedKeyOf(object) : encryptedSettingOf(object);
  if (key === undefined) return undefined;
  const message = `the value of ${key} in ${describe(refOf(object))} is still encrypted with SOPS. Only a manifest or a chart's values file that has its sops metadata is decrypted, and not the input of a kustomize generator or a file within a chart`;
  return { message, source };
}
