// The tables of the commands that only read.

import type { Plan } from "../core/plan/plan.js";
import type { Owners, Revision, StackInfo } from "../core/plan/views.js";
import { pastCounts, verdict } from "./summary.js";
import type { Table } from "./table.js";
import { valueText } from "./values.js";
import { ago } from "./words.js";

export function stacksTable(stacks: readonly StackInfo[], now: number): Table {
  return {
    columns: ["Stack", "Members", "Mode", "Revision", "Last run", "Note"],
    rows: stacks.map(({ stack, members, mode, last, lockedBy, error }) => [
      stack,
      String(members ?? ""),
      mode ?? "",
      String(last?.revision ?? ""),
      last ? `${last.outcome} ${ago(last.time, now)}` : "",
      error ?? (lockedBy ? `locked by ${lockedBy}` : ""),
    ]),
  };
}

/** A full commit id is shortened; what follows it, such as `-dirty`, stays. */
export function shortCommit(commit: string): string {
  return commit.replace(/^([\da-f]{12})[\da-f]+/, "$1");
}

export function historyTable(revisions: readonly Revision[]): Table {
  return {
    columns: ["Revision", "Time", "User", "Mode", "Outcome", "Commit", "Changes"],
    rows: revisions.map(
      ({ revision, time, user, mode, outcome, commit = "", rollbackTo, undone, summary }) => [
        String(revision),
        time.replace(/\.\d+/, ""),
        user,
        mode,
        undone ? "undone" : outcome,
        shortCommit(commit),
        `${rollbackTo === undefined ? "" : `rollback to ${rollbackTo}: `}${pastCounts(summary)}`,
      ],
    ),
  };
}

export function ownersTable({ fields }: Owners, now: number): Table {
  return {
    columns: ["Field", "Manager", "Last write", "Value"],
    rows: fields.map(({ path, manager, time, value, sensitive }) => [
      path,
      manager ?? "(default or assigned)",
      time ? ago(time, now) : "",
      sensitive ? "(hidden)" : value === undefined ? "" : valueText(value),
    ]),
  };
}

export function targetsTable(plans: readonly (Plan & { readonly target: string })[]): Table {
  return {
    columns: ["Target", "Stack", "Context", "Outcome", "Result"],
    rows: plans.map((plan) => [plan.target, plan.stack ?? "", plan.context, plan.outcome, verdict(plan)]),
  };
}
