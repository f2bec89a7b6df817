import { join } from "node:path";
import { programsFolder } from "../../tools/programs/folder.js";
import { succeed } from "../../tools/run.js";
import { files } from "./files.js";
import { isolated, programPath } from "./programs.js";

const identity = await succeed(join(await programsFolder(["age"]), "age-keygen"), []);
const recipient = /^# public key: (\w+)$/m.exec(identity)?.[1];

/** The `env` in which sops can decrypt what `encrypted` gives. The age key is new in each test process. */
export const AGE_KEY = { SOPS_AGE_KEY: identity };

/** The text as the pinned sops encrypts it: every value, or those under the keys that `only` matches. */
export async function encrypted(text: string, only?: string, type = "yaml"): Promise<string> {
  const file = join(files({ [`plain.${type}`]: text }), `plain.${type}`);
  const args = ["--encrypt", `--age=${recipient}`, ...(only ? [`--encrypted-regex=${only}`] : []), file];
  return succeed(programPath("sops"), args, isolated());
}
