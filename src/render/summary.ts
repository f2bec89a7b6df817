import { unique } from "../core/collections.js";
import { judgesWholePlan } from "../core/guards/allow.js";
import { type Action, hasWork, type Plan, type Summary, summarize } from "../core/plan/plan.js";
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

/** `2 to update, 14 unchanged; 1 hook to run`. */
export function plannedWork({ summary, hooks }: Plan): string {
  const blocked = hooks.filter(({ blockedBy }) => blockedBy).length;
  const running = hooks.filter(({ event, blockedBy }) => event !== "SyncFail" && !blockedBy).length;
  const parts = [
    running > 0 && `${count(running, "hook")} to run`,
    blocked > 0 && `${count(blocked, "hook")} blocked`,
  ];
  return [plannedCounts(summary), ...parts].filter(Boolean).join("; ");
}

/** `1 created, 2 updated, 14 unchanged`. */
export function pastCounts(summary: Summary, failures?: Counts): string {
  return counts(summary, (action) => PAST[action], failures);
}

export function wasStarted(plan: Plan): boolean {
  return (
    plan.outcome === "applied" ||
    [...plan.changes, ...plan.hooks].some(({ state }) => state === "done" || state === "failed")
  );
}

/** Where a plan stands, in a sentence or two. */
export function verdict(plan: Plan): string {
  const { outcome, changes, summary } = plan;
  const revision = plan.revision === undefined ? "" : ` Revision ${plan.revision}.`;
  const undone = undoVerdict(plan);
  if (!hasWork(plan)) {
    const fine = outcome === "planned" || outcome === "applied";
    return fine ? `Up to date, ${plannedCounts(summary)}.` : `${capitalized(outcome)}. Nothing was changed.`;
  }
  if (!wasStarted(plan)) return `${plannedWork(plan)}. Nothing was changed.`;
  const hooks = (state: string, what: string): string => {
    const amount = plan.hooks.filter((hook) => hook.state === state).length;
    return amount > 0 ? `; ${count(amount, "hook")} ${what}` : "";
  };
  const end = `${hooks("done", "ran")}${hooks("failed", "failed")}.${revision}${undone}`;
  if (outcome === "applied") return `Done: ${pastCounts(summary)}${end}`;
  const done = changes.filter(({ state }) => state === "done");
  // As when a wait runs out: a bare "Failed: 3 created" would read as if the writes had failed.
  if (done.length === changes.length && done.length > 0)
    return `Failed after making every change: ${pastCounts(summary)}${end}`;
  const failed = changes.filter(({ state }) => state === "failed").length;
  const failures: Counts = [
    [failed, "failed"],
    [changes.length - done.length - failed, "not done"],
  ];
  return `Failed: ${pastCounts(summarize(done, summary.unchanged), failures)}${end}`;
}

export function unverifiedNote({ changes }: Plan): string | undefined {
  const amount = changes.filter(({ unverified }) => unverified).length;
  return amount > 0 ? `The server has not checked ${count(amount, "change")} yet.` : undefined;
}

export function flagForShell(flag: string): string {
  return flag.replace(/(?<= ).*/s, shellWord);
}

/** How to lift a plan's blocks: the flags, ready for a shell, and the words that lead up to them. */
export function remedy({ changes, hooks }: Plan): { lead: string; flags: string } | undefined {
  const started = hooks.map(({ blockedBy = [] }) => ({ action: "run", blockedBy }));
  const blocked = [...changes, ...started].filter(({ blockedBy }) => blockedBy.length > 0);
  const allowances = unique(blocked.flatMap(({ blockedBy }) => blockedBy.map(({ allow }) => allow)));
  const flags = allowances.map(flagForShell).join(" ");
  if (!flags) return undefined;
  const [action, ...others] = unique(blocked.map((change) => change.action));
  const what = others.length > 0 ? "go ahead" : `${action} ${blocked.length > 1 ? "them" : "it"}`;
  const general = blocked.flatMap(({ blockedBy }) => blockedBy).filter(({ guard }) => judgesWholePlan(guard));
  const why = unique(general.map(({ reason }) => `${capitalized(reason)}. `)).join("");
  return { lead: `${why}To ${what} anyway:`, flags };
}
