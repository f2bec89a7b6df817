// Whether a render is an install or an upgrade. No release is stored, so the stack's members tell.

import { TrueupError } from "../../../core/errors.js";
import { keyOf, refOf } from "../../../core/objects/object.js";
import { isContainer } from "../../../core/rules/kinds.js";
import type { Member } from "./cluster.js";
import { documentsFrom, objectsIn } from "./outline.js";

/** Namespaces and CRDs are left out, because a stack often has those before it has the chart. */
function* membersIn(output: string, members: readonly Member[], home: string): Generator<Member> {
  const byKey = new Map(members.map((member) => [keyOf(member), member]));
  for (const document of documentsFrom(output, "templates")) {
    for (const ref of objectsIn(document)
      .filter((object) => !isContainer(object))
      .map(refOf)) {
      const member = [ref.namespace || home, ""]
        .map((namespace) => byKey.get(keyOf({ ...ref, namespace })))
        .find(Boolean);
      if (member) yield member;
    }
  }
}

/** Renders an upgrade if the stack has any of the chart's objects, and otherwise an install. */
export async function installOrUpgrade<T extends { readonly output: string }>(
  render: (upgrade: boolean) => Promise<T>,
  members: readonly Member[],
  namespace: string,
): Promise<T> {
  const written = members.filter((member) => member.written);
  if (written.length === 0) return render(false);
  const has = ({ output }: T, among: readonly Member[]): boolean =>
    !membersIn(output, among, namespace).next().done;

  const upgrade = await render(true).catch((error: unknown) => {
    if (error instanceof TrueupError && error.code === "input") return error;
    throw error;
  });
  if (!(upgrade instanceof TrueupError) && has(upgrade, written)) return upgrade;
  const install = await render(false);
  if (!has(install, written)) return install;
  if (!(upgrade instanceof TrueupError)) return upgrade;
  // Charts refuse to upgrade without their Secret, so an install that failed before it has to be finished first.
  const unwritten = members.filter((member) => !member.written && member.kind === "Secret");
  if (has(install, unwritten)) return install;
  throw upgrade;
}
