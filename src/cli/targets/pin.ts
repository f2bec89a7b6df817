// A run that is described by flags takes no settings from trueup.yaml, but must not escape its pins.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { clusterUid, whichCluster } from "../../cluster/identity.js";
import type { Connection } from "../../cluster/transport.js";
import { findConfig } from "../../config/find.js";
import { hasStack, mayHaveStack } from "../../config/target.js";
import { unique } from "../../core/collections.js";
import { inputError, orNothing, TrueupError } from "../../core/errors.js";
import { decodeText } from "../../core/text.js";
import type { Invocation } from "../invocation.js";
import { localPaths, type Target } from "./target.js";

const WAY_OUT = "To run without its pins, add --no-config.";

/** Loading a config takes longer than a run without changes, and a config without the word `cluster` pins nothing. */
function mayPin(path: string): boolean {
  return orNothing(() => decodeText(readFileSync(path), path))?.includes("cluster") ?? true;
}

/** The nearest config to the working folder, and to each local source. */
async function configsNear({ cwd }: Invocation, target: Target) {
  try {
    const places = [cwd, ...localPaths(target).map((path) => resolve(target.folder, path))];
    const paths = unique(places.flatMap((place) => findConfig(place) ?? [])).filter(mayPin);
    if (paths.length === 0) return [];
    const { loadConfig } = await import("../../config/load.js");
    return await Promise.all(paths.map(async (path) => (await loadConfig(path, cwd)).config));
  } catch (error) {
    if (!(error instanceof TrueupError)) throw error;
    const message = `the config may pin this stack to a cluster, and cannot be read. ${WAY_OUT}`;
    throw inputError([...error.problems, { message }]);
  }
}

/** Stops a run whose stack a config pins, in every one of its targets, to other clusters. */
export async function checkPins(
  invocation: Invocation,
  target: Target,
  connection: Connection,
): Promise<void> {
  const { stack, namespace } = target.options;
  if (stack === undefined) return;
  for (const { file, targets } of await configsNear(invocation, target)) {
    // A target such as `${TEAM}/web` must not lift the pin of one that names the stack.
    const named = targets.filter(
      (configured) => !configured.stack.includes("${") && hasStack(configured, stack, namespace),
    );
    const own =
      named.length > 0 ? named : targets.filter((configured) => mayHaveStack(configured, stack, namespace));
    const pins = own.map(({ cluster }) => cluster);
    if (pins.length === 0 || pins.includes(undefined)) continue;
    const actual = await clusterUid(connection);
    if (pins.includes(actual)) continue;
    throw new TrueupError(
      "blocked",
      `${file} pins stack ${stack} to cluster ${unique(pins).join(" or ")}, but ${whichCluster(connection, actual)}. ${WAY_OUT}`,
    );
  }
}
