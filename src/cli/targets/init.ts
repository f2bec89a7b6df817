import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { clusterUid } from "../../cluster/identity.js";
import { CONFIG_NAME, configIn } from "../../config/find.js";
import { parseConfig } from "../../config/load.js";
import { jsonSchemaText } from "../../config/schema.js";
import { portableSource, SCHEMA_NAME, starterText } from "../../config/starter.js";
import { inputError, messageOf } from "../../core/errors.js";
import { stringifyJson } from "../../core/objects/json.js";
import { redactSource } from "../../manifests/source.js";
import type { Flags } from "../flags/shared.js";
import type { Invocation } from "../invocation.js";
import { type Target, targetOf } from "./target.js";
import { connectFor } from "./target-run.js";

export interface InitFlags extends Flags {
  readonly pin?: boolean;
  readonly schema?: boolean;
}

async function pinOf(invocation: Invocation, target: Target): Promise<string> {
  const uid = await clusterUid(await connectFor(invocation, target));
  if (uid === undefined) throw inputError("--pin needs the right to get the namespace kube-system");
  return uid;
}

async function write(path: string, text: string, flag: string): Promise<void> {
  await writeFile(path, text, { flag }).catch((error) => {
    throw inputError(`cannot write the file: ${messageOf(error)}`);
  });
}

/** Writes the flags down as a config with one target. */
export async function writeConfig(invocation: Invocation, flags: InitFlags): Promise<void> {
  const { cwd } = invocation;
  const target = targetOf(invocation, flags);
  const { stack, recursive, mode, selector, prune, allow, maxDeletes, forceConflicts, exact, wait } = flags;
  if (configIn(cwd)) throw inputError(`${CONFIG_NAME} already exists here; edit it, or remove it first`);
  if (stack === undefined || target.sources.length === 0) {
    throw inputError("init needs a source and a stack, as in: init -f k8s --stack shop/web");
  }
  if (stringifyJson(target.sources.map(redactSource)) !== stringifyJson(target.sources)) {
    throw inputError("a source's URL holds credentials or a query, which init does not write down");
  }
  const stackName = stack.replace(/.*\//, "");
  const settings = {
    ...{
      stack,
      sources: target.sources.map((source) => portableSource(source, cwd, stackName)),
      recursive,
      mode,
    },
    ...{ namespace: target.options.namespace, selector, context: target.connect.context },
    createNamespace: flags.createNamespace,
    cluster: flags.pin ? await pinOf(invocation, target) : undefined,
    ...{ prune, allow, maxDeletes, forceConflicts, exact, wait },
    ...{ failOn: flags.failOn, restartStale: flags.restartStale },
    timeout: flags.timeout === undefined ? undefined : `${flags.timeout / 1000}s`,
  };
  const name = flags.target ?? stackName.replace(/^\d+$/, "stack-$&");
  const text = starterText(name, settings, flags.schema === true);
  // What could not be read back is not written.
  parseConfig(Buffer.from(text), CONFIG_NAME, cwd);
  if (flags.schema) await write(join(cwd, SCHEMA_NAME), jsonSchemaText(), "w");
  await write(join(cwd, CONFIG_NAME), text, "wx");
}
