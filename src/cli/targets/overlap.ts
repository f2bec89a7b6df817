// Targets are planned apart and run side by side, so no two may share a stack or an object.

import { connect } from "../../cluster/connect.js";
import { clusterUid } from "../../cluster/identity.js";
import type { Connection } from "../../cluster/transport.js";
import type { ConfigTarget } from "../../config/target.js";
import { groupBy } from "../../core/collections.js";
import { inputError, TrueupError } from "../../core/errors.js";
import { parseStack, stackText } from "../../core/objects/marks.js";
import { describe } from "../../core/objects/object.js";
import { hostOf, type TargetRun } from "./target-run.js";

type ClusterOf = (run: TargetRun) => string | undefined;

/** Two targets with one stack would prune each other's objects, also when they are run one at a time. */
function refuseSharedStacks(runs: readonly TargetRun[], clusterOf: ClusterOf): void {
  for (const [place, sharing] of groupBy(runs, (run) => `${run.plan.stack} on ${clusterOf(run)}`)) {
    const error = inputError(`these targets are all the stack ${place}; give each its own stack`);
    if (sharing.length > 1) for (const run of sharing) run.end(error);
  }
}

function refuseSharedObjects(runs: readonly TargetRun[], clusterOf: ClusterOf): void {
  const planned = runs.filter(({ plan }) => plan.outcome === "planned");
  const uses = planned.flatMap((run) => {
    const { objects = [], prunes = [] } = run.prepared ?? {};
    return [...objects, ...prunes.filter(({ action }) => action === "delete")].map((change) => ({
      run,
      change,
    }));
  });
  const byObject = groupBy(uses, ({ run, change }) => `${clusterOf(run)} ${change.key}`);
  for (const [first, second] of byObject.values()) {
    if (!second) continue;
    const name = describe(first.change.ref);
    const [giver, taker] = second.change.action === "delete" ? [second, first] : [first, second];
    const [from, to] = [giver.run.target.name, taker.run.target.name];
    const message =
      giver.change.action === "delete"
        ? `${from} would delete ${name}, which ${to} wants. Run ${to} alone first, with --allow takeover.`
        : `${name} is in both ${from} and ${to}. Keep it in one.`;
    if (giver.run.plan.outcome === "planned") giver.run.end(inputError(message));
  }
}

export function refuseOverlaps(runs: readonly TargetRun[]): void {
  const connected = runs.filter(({ connection }) => connection);
  if (connected.length < 2) return;
  // A gateway can have many clusters behind one URL, and one cluster can have many URLs.
  const pinned = connected.every(({ target }) => target.options.cluster !== undefined);
  const clusterOf: ClusterOf = ({ target, connection }) =>
    pinned ? target.options.cluster : connection?.server;
  refuseSharedStacks(connected, clusterOf);
  refuseSharedObjects(connected, clusterOf);
}

/** Where the kubeconfig sends a target, if this machine knows its context. Nothing is sent there. */
async function placeOf(
  { invocation, target }: TargetRun,
  configured: ConfigTarget,
): Promise<Connection | undefined> {
  const { kubeconfig = target.connectFlags?.kubeconfig, context } = configured;
  const options = context ? { kubeconfig, context } : { ...target.connectFlags, kubeconfig };
  const connection = await connect(options, hostOf(invocation, false)).catch((error) => {
    if (!(error instanceof TrueupError)) throw error;
  });
  connection?.close();
  return connection ?? undefined;
}

async function sharesStack(run: TargetRun, connection: Connection, other: ConfigTarget): Promise<boolean> {
  const { stack } = run.plan;
  if (other.stack.split("/").at(-1) !== stack?.split("/").at(-1)) return false;
  const place = await placeOf(run, other);
  const namespace = other.namespace ?? place?.namespace ?? connection.namespace;
  if (stackText(parseStack(other.stack, namespace)) !== stack) return false;
  // A gateway can have many clusters behind one URL, and one cluster can have many URLs.
  const uid = other.cluster && (run.target.options.cluster ?? (await clusterUid(connection)));
  return uid ? uid === other.cluster : place?.server === connection.server;
}

/** Refuses a run whose stack on this cluster is also that of a target which was not chosen. */
export async function refuseSharedStack(run: TargetRun, connection: Connection): Promise<void> {
  for (const other of run.target.unchosen ?? []) {
    if (!(await sharesStack(run, connection, other))) continue;
    throw inputError(
      `the targets ${run.target.name} and ${other.name} are both the stack ${run.plan.stack} on ${connection.server}, so each would prune the other's objects; give each its own stack`,
    );
  }
}
