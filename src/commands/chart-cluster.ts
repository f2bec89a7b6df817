// What a chart may learn of the cluster that is being planned.

import { unless } from "../cluster/api-error.js";
import { discover } from "../cluster/discovery.js";
import { checkCluster } from "../cluster/identity.js";
import type { Connection } from "../cluster/transport.js";
import { isObject, type Json } from "../core/objects/json.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { PlanHooks } from "../engine/events.js";
import { recordWhenFree } from "../engine/observe/read-stack.js";
import { Session, stackOf } from "../engine/session.js";
import type { ChartCluster, Member, ServedApis } from "../manifests/sources/helm/cluster.js";

export interface ChartHooks extends PlanHooks {
  /** Hears each API path that a chart reads. */
  readonly onLookup?: (path: string) => void;
}

/** Makes no request until a chart asks. With `lockTimeoutMs`, it first waits for a run that holds the stack's lock. */
export function chartCluster(
  connection: Connection,
  options: Pick<PlanOptions, "stack" | "namespace" | "cluster">,
  { signal, lockTimeoutMs, onLookup }: ChartHooks = {},
  known?: readonly Member[],
): ChartCluster {
  // The plan reports on the lock and on deprecated kinds, so this session says nothing.
  const session = new Session(connection, { signal });
  const { client } = session;
  const readMembers = async (): Promise<Member[]> => {
    const stack = stackOf(connection, options);
    if (options.cluster !== undefined) await checkCluster(client, options.cluster);
    const found = stack && (await recordWhenFree(session, stack, lockTimeoutMs));
    return (found?.record.index.members ?? []).map((entry) => ({
      ...entry,
      written: entry.seen !== undefined,
    }));
  };
  let members = known && Promise.resolve(known);
  let apis: Promise<ServedApis> | undefined;
  const answers = new Map<string, Promise<Json | undefined>>();
  const cluster: ChartCluster = {
    members: () => (members ??= readMembers()),
    // The run that was waited for may have brought new kinds.
    apis: () =>
      (apis ??= cluster.members().then(async () => {
        const { served } = await discover(client);
        return {
          apiVersions: served.map(({ apiVersion }) => apiVersion),
          kinds: served.flatMap(({ resources = [], subresources = [] }) => [...resources, ...subresources]),
        };
      })),
    read: (path) => {
      onLookup?.(path);
      const answer = answers.get(path) ?? unless([404], client.read(path, isObject));
      answers.set(path, answer);
      return answer;
    },
    afresh: (now) => chartCluster(connection, options, { signal }, now),
  };
  return cluster;
}
