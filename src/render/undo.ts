import { describe } from "../core/objects/object.js";
import type { Plan } from "../core/plan/plan.js";
import { count, hookText } from "./words.js";

export interface UndoSection {
  readonly heading: string;
  readonly lines: readonly string[];
}

const filled = (sections: readonly UndoSection[]): UndoSection[] =>
  sections.filter(({ lines }) => lines.length > 0);

/** What a plan with `--rollback-on-failure` says before it runs. */
export function irreversibleSections({ changes, hooks }: Plan): UndoSection[] {
  const lines = changes.flatMap((change) =>
    change.irreversible ? `${change.action} ${describe(change)}: ${change.irreversible}` : [],
  );
  const ofHooks = hooks.flatMap((hook) =>
    hook.irreversible ? `${hookText(hook)}: ${hook.irreversible}` : [],
  );
  return filled([{ heading: "Cannot be undone if the run fails:", lines: [...ofHooks, ...lines] }]);
}

export function undoSections({ undo }: Plan): UndoSection[] {
  const { changes = [], left = [] } = undo ?? {};
  const lines = (done: boolean): string[] =>
    changes
      .filter(({ state }) => (state === "done") === done)
      .map((change) => `${change.action === "delete" ? "delete" : "restore"} ${describe(change)}`);
  return filled([
    { heading: "Undone:", lines: lines(true) },
    { heading: "The undo did not get to do:", lines: lines(false) },
    { heading: "Not undone:", lines: left.map((each) => `${describe(each)}: ${each.reason}`) },
  ]);
}

/** The sentence that follows the verdict on a run that failed. */
export function undoVerdict({ undo }: Plan): string {
  if (!undo) return "";
  if (undo.outcome === "failed") return " The undo failed too.";
  return undo.left.length > 0 ? ` Undone, except for ${count(undo.left.length, "object")}.` : " Undone.";
}
