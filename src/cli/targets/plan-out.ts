// The file that `plan --out` names.
import { randomUUID } from "node:crypto";
import {
  type BigIntStats,
  chmodSync,
  fstatSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { loadKubeconfig } from "../../cluster/kubeconfig/load.js";
import { findConfig } from "../../config/find.js";
import { inputError, messageOf, orNothing } from "../../core/errors.js";
import { hasSourceOf } from "../../manifests/source.js";
import { hostOf, type TargetRun } from "./target-run.js";

const SAVED_PLAN = /^\s*\{\s*"formatVersion"/;

const statOf = (path: string): BigIntStats | undefined => orNothing(() => statSync(path, { bigint: true }));

/** Files are compared by identity, so that no link or other spelling of a path hides an input. */
function isInput(existing: BigIntStats, { invocation, target, files }: TargetRun): boolean {
  const { kubeconfig, certificateAuthority, clientCertificate, clientKey } = target.connect;
  const paths = [
    ...files,
    target.config ?? orNothing(() => findConfig(invocation.cwd)),
    ...loadKubeconfig(kubeconfig, hostOf(invocation, false)).searched,
    ...[certificateAuthority, clientCertificate, clientKey],
  ];
  const inputs = paths.map((path) => (path ? statOf(resolve(invocation.cwd, path)) : undefined));
  if (target.sources.includes("-")) inputs.push(fstatSync(0, { bigint: true }));
  return inputs.some((input) => input?.ino === existing.ino && input.dev === existing.dev);
}

function refuseInputFile(path: string, shown: string, existing: BigIntStats, run: TargetRun): void {
  if (isInput(existing, run)) throw new Error(`${shown} is an input of this run; give --out another file`);
  const rendered = hasSourceOf(run.target.sources, "helm", "kustomize", "exec");
  // No renderer says which files it has read, and a base or a values file can lie anywhere.
  if (rendered && existing.size > 0 && !SAVED_PLAN.test(readFileSync(path, "utf8"))) {
    throw new Error(
      `${shown} is not a saved plan, and may be an input of kustomize or Helm; give --out another file, or remove this one`,
    );
  }
}

/** A reader finds the old text or the new, also after a crash or on a full disk. */
function replace(path: string, text: string, existing: BigIntStats | undefined): void {
  const temporary = join(dirname(path), `.trueup-${randomUUID()}.tmp`);
  const mode = existing && Number(existing.mode) & 0o777;
  try {
    writeFileSync(temporary, text, { flag: "wx", flush: true, mode });
    if (mode !== undefined) chmodSync(temporary, mode);
    renameSync(temporary, path);
  } catch (error) {
    orNothing(() => rmSync(temporary));
    throw new Error(messageOf(error).replaceAll(temporary, path));
  }
}

export function writePlanFile(run: TargetRun, file: string, text: string): void {
  const path = resolve(run.invocation.cwd, file);
  const existing = statOf(path);
  try {
    // A pipe or a device cannot be replaced, only written to.
    if (existing && !existing.isFile()) writeFileSync(path, text);
    else {
      if (existing) refuseInputFile(path, file, existing, run);
      replace(existing ? realpathSync(path) : path, text, existing);
    }
  } catch (error) {
    throw inputError(`cannot save the plan: ${messageOf(error)}`);
  }
}
