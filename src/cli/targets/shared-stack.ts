// Two targets with one stack prune each other's objects, also when they are run one at a time.
import { connect } from "../../cluster/connect.js";
import { clusterUid } from "../../cluster/identity.js";
import type { Connection } from "../../cluster/transport.js";
import type { ConfigTarget } from "../../config/target.js";
import { TrueupError } from "../../core/errors.js";
import { parseStack, stackText } from "../../core/objects/marks.js";
import { hostOf } from "./connect.js";
import type { TargetRun } from "./target-run.js";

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
export async function refuseUnchosenTwin(run: TargetRun, connection: Connection): Promise<void> {
  for (const other of run.target.unchosen ?? []) {
    if (!(await sharesStack(run, connection, other))) continue;
    throw new TrueupError(
      "input",
      `the targets ${run.target.name} and ${other.name} are both the stack ${run.plan.stack} on ${connection.server}, so each would prune the other's objects; give each its own stack`,
    );
  }
}
