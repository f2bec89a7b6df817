import { unique } from "../core/collections.js";
import { judgesWholePlan } from "../core/guards/allow.js";
import { type Action, type Plan, type Summary, summarize } from "../core/plan/plan.js";
import { shellWord } from "./escape.js";
import { undoVerdict } from "./undo.js";
import { capitalized, count } from "./words.js";

const PAST: Readonly<Record<Action, string>> = {
  create: "created",
  update: "updated",
  recreate: "recreated",
  delete: "deleted",
  untrack: "untracked",
};

const ACTIONS = ["create", "update", "recreate", "delete", "untrack"] as const;

export const KEPT_HEADINGS: Readonly<Record<Plan["mode"], string>> = {
  set: "Kept, because their manager is unknown (--exact removes them):",
  merge: "No longer in the files, but kept because another manager also set them:",
};

/** `Stack shop/web on kind-dev (set)`. */
export function title({ stack, context, mode }: Plan): string {
  return `${stack ? `Stack ${stack}` : "Objects"}${context && ` on ${context}`} (${mode})`;
}

function counts(summary: Summary, wording: (action: Action) => string, failures: Counts = []): string {
  const all: Counts = [
    ...ACTIONS.map((action) => [summary[action], wording(action)] as const),
    [summary.blocked, "blocked"],
    ...failures,
    [summary.unchanged, "unchanged"],
  ];
  const parts = all.filter(([amount]) => amount > 0).map(([amount, what]) => `${amount} ${what}`);
  return parts.join(", ") || "no objects";
}

type Counts = readonly (readonly [amount: number, what: string])[];

/** `1 to create, 2 to update, 14 unchanged`. */
export function plannedCounts(summary: Summary): string {
  return counts(summary, (action) => `to ${action}`);
}

/** `1 created, 2 updated, 14 unchanged`. */
export function pastCounts(summary: Summary, failures?: Counts): string {
  return counts(summary, (action) => PAST[action], failures);
}

export function wasStarted(plan: Plan): boolean {
  return (
    plan.outcome === "applied" || plan.changes.some(({ state }) => state === "done" || state === "failed")
  );
}

/** Where a plan stands, in a sentence or two. */
export function verdict(plan: Plan): string {
  const { outcome, changes, summary } = plan;
  const revision = plan.revision === undefined ? "" : ` Revision ${plan.revision}.`;
  const undone = undoVerdict(plan);
  if (changes.length === 0) {
    const fine = outcome === "planned" || outcome === "applied";
    return fine ? `Up to date, ${plannedCounts(summary)}.` : `${capitalized(outcome)}. Nothing was changed.`;
  }
  if (!wasStarted(plan)) return `${plannedCounts(summary)}. Nothing was changed.`;
  if (outcome === "applied") return `Done: ${pastCounts(summary)}.${revision}`;
  const done = changes.filter(({ state }) => state === "done");
  // As when a wait runs out: a bare "Failed: 3 created" would read as if the writes had failed.
  if (done.length === changes.length)
    return `Failed after making every change: ${pastCounts(summary)}.${revision}${undone}`;
  const failed = changes.filter(({ state }) => state === "failed").length;
  const failures: Counts = [
    [failed, "failed"],
    [changes.length - done.length - failed, "not done"],
  ];
  return `Failed: ${pastCounts(summarize(done, summary.unchanged), failures)}.${revision}${undone}`;
}

export function unverifiedNote({ changes }: Plan): string | undefined {
  const amount = changes.filter(({ unverified }) => unverified).length;
  return amount > 0 ? `The server has not checked ${count(amount, "change")} yet.` : undefined;
}

export function flagForShell(flag: string): string {
  return flag.replace(/(?<= ).*/s, shellWord);
}

/** How to lift a plan's blocks: the flags, ready for a shell, and the words that lead up to them. */
export function remedy({ changes }: Plan): { lead: string; flags: string } | undefined {
  const blocked = changes.filter(({ blockedBy }) => blockedBy.length > 0);
  const allowances = unique(blocked.flatMap(({ blockedBy }) => blockedBy.map(({ allow }) => allow)));
  const flags = allowances.map(flagForShell).join(" ");
  if (!flags) return undefined;
  const [action, ...others] = unique(blocked.map((change) => change.action));
  const what = others.length > 0 ? "go ahead" : `${action} ${blocked.length > 1 ? "them" : "it"}`;
  const general = blocked.flatMap(({ blockedBy }) => blockedBy).filter(({ guard }) => judgesWholePlan(guard));
  const why = unique(general.map(({ reason }) => `${capitalized(reason)}. `)).join("");
  return { lead: `${why}To ${what} anyway:`, flags };
}
