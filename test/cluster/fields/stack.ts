// The engine in process, with every run held to its plan.

import { expect } from "vitest";
import { connect } from "../../../src/cluster/connect.js";
import { freshNamespace, get, plane } from "../../support/cluster.js";
import { execute, plan } from "../../support/engine.js";
import { expectOutcome } from "./oracle.js";

export const MODES = ["set", "merge"];

const connections = new Map();

export function connectionAs({ kubeconfig } = plane()) {
  if (!connections.has(kubeconfig))
    connections.set(kubeconfig, connect({ kubeconfig }, { env: {}, cwd: "/", interactive: false }));
  return connections.get(kubeconfig);
}

export const fieldsIn = ({ changes }) => changes.flatMap(({ fields }) => fields);
export const pathsIn = (made) => fieldsIn(made).map(({ path }) => path);
export const actionsIn = ({ changes }) => changes.map(({ action, kind }) => `${action} ${kind}`);
export const guardsIn = ({ changes }) =>
  changes.flatMap(({ blockedBy }) => blockedBy.map(({ guard }) => guard));

/** A stack in a new namespace. `defaults` are options for each of its plans; `as` among them is a user. */
export async function newStack(defaults = {}) {
  const namespace = defaults.namespace ?? (await freshNamespace("fields"));
  const placed = (object) => ({ ...object, metadata: { ...object.metadata, namespace } });
  const live = (object) => get(placed(object));

  async function planned(objects, more = {}) {
    const { as, ...options } = { stack: "s", ...defaults, namespace, ...more };
    const manifests = [objects]
      .flat()
      .map((object, line) => ({ object, source: { file: "in.yaml", line: line + 1 } }));
    return plan(await connectionAs(as), manifests, options);
  }

  /** Plans and runs. The live diff must equal the plan, and a second plan must be empty, even a refreshed one. */
  async function sync(objects, options = {}) {
    const all = [objects].flat();
    const made = await planned(all, options);
    const before = await Promise.all(all.map((object) => live(object)));
    await execute(made, { unattended: true, timeoutMs: 60_000 });
    for (const [index, after] of (await Promise.all(all.map(live))).entries()) {
      const { kind, metadata } = all[index];
      const change = made.changes.find((each) => each.kind === kind && each.name === metadata.name);
      if (change?.action === "recreate") expect(after.metadata.uid).not.toBe(before[index].metadata.uid);
      else if (change?.action === "create") expect(before[index]).toBeUndefined();
      else if (before[index]) {
        expect(after.metadata.uid).toBe(before[index].metadata.uid);
        expectOutcome(change?.fields ?? [], before[index], after);
      }
    }
    const again = await Promise.all([false, true].map((refresh) => planned(all, { ...options, refresh })));
    expect(
      again.map(({ changes }) => changes),
      "a second plan, and a refreshed one",
    ).toEqual([[], []]);
    return made;
  }

  return { namespace, placed, live, plan: planned, sync };
}
