import picocolors from "picocolors";
import type { Problem } from "../core/errors.js";
import { describe, place } from "../core/objects/object.js";
import { type Change, type Effect, hasWork, type Plan } from "../core/plan/plan.js";
import { aroundChanges, changeRows, HELD_HEADING, heldRows, hookRow, keptSections } from "./changes.js";
import { printable } from "./escape.js";
import { type Row, rowText, type Style } from "./rows.js";
import { plannedCounts, plannedWork, remedy, title, unverifiedNote, verdict } from "./summary.js";
import { irreversibleSections, type UndoSection, undoSections } from "./undo.js";
import { hookText } from "./words.js";

export function paragraphs(...parts: readonly (string | undefined | false)[]): string {
  return parts.filter(Boolean).join("\n\n");
}

export function rowsText(rows: readonly Row[], style: Style): string {
  return rows.map((row) => rowText(row, style)).join("\n");
}

export function heading(text: string, style: Style): string {
  return picocolors.createColors(style.color).bold(printable(text));
}

function sectionText({ heading, lines }: UndoSection): string {
  return [heading, ...lines.map((line) => `  ${printable(line)}`)].join("\n");
}

export function heldText(plan: Plan, style: Style): string | false {
  return plan.held.length > 0 && `${HELD_HEADING}\n${rowsText(heldRows(plan), style)}`;
}

/** A plan before it runs. With `proceeding`, it does not say that nothing was changed. */
export async function planText(plan: Plan, style: Style, proceeding = false): Promise<string> {
  const kept = paragraphs(
    ...keptSections(plan, style.now).map((each) => `${each.heading}\n${rowsText(each.rows, style)}`),
    heldText(plan, style),
  );
  if (!hasWork(plan)) {
    const upToDate = ` ${plan.stack ? "is" : "are"} up to date: ${plannedCounts(plan.summary)}.`;
    return paragraphs(
      printable(title(plan) + (plan.summary.unchanged > 0 ? upToDate : ": nothing to do.")),
      kept,
    );
  }
  const lift = remedy(plan);
  const ending = [
    proceeding ? `${plannedWork(plan)}.` : verdict(plan),
    unverifiedNote(plan),
    lift && printable(`${lift.lead} ${lift.flags}`),
  ];
  const [before, after] = aroundChanges(plan.hooks);
  const rows = [
    ...before.map(hookRow),
    ...(await changeRows(plan.changes, style.now)),
    ...after.map(hookRow),
  ];
  const changes = rowsText(rows, style);
  return paragraphs(
    heading(title(plan), style),
    changes,
    kept,
    effectsText(plan, style),
    ...irreversibleSections(plan).map(sectionText),
    ending.filter(Boolean).join("\n"),
  );
}

const STATES = { done: "Done:", failed: "Failed:", skipped: "Not done:" } as const;

/** What became of a plan that was started. After a failure, it says so of each change. */
export function resultText(plan: Plan): string {
  if (plan.outcome === "applied") return verdict(plan);
  const item = (change: Change): string => `  ${change.action} ${printable(describe(change))}`;
  const lists = Object.entries(STATES).map(([state, label]) => {
    const changes = plan.changes.filter((change) => (change.state ?? "skipped") === state);
    const [before = [], after = []] = aroundChanges(plan.hooks).map((hooks) =>
      hooks
        .filter((hook) => (hook.state ?? "skipped") === state)
        .map((hook) => `  ${printable(hookText(hook))}`),
    );
    const items = [...before, ...changes.map(item), ...after];
    return items.length > 0 && [label, ...items].join("\n");
  });
  return `\n${paragraphs(...lists, ...undoSections(plan).map(sectionText), verdict(plan))}`;
}

const LEVELS = { error: "red", stopped: "yellow", warning: "yellow" } as const;

/** A message's later lines are indented, so that none can pass for a line of ours. */
export function problemLines(
  level: keyof typeof LEVELS,
  { message, source }: Problem,
  style: Style,
  target?: string,
): string {
  const label = picocolors.createColors(style.color)[LEVELS[level]](`${level}:`);
  const where = [target, source && place(source)].map((part) => (part ? `${printable(part)}: ` : ""));
  return `${label} ${where.join("")}${message.split("\n").map(printable).join("\n  ")}`;
}

/** The effects in columns, not escaped yet. A reason that does not fit in `width` gets a line of its own. */
export function effectLines(effects: readonly Effect[], width = Number.POSITIVE_INFINITY): string[] {
  const widest = (texts: readonly string[]): number =>
    texts.reduce((most, { length }) => Math.max(most, length), 0);
  const [typeWidth, nameWidth] = [widest(effects.map(({ type }) => type)), widest(effects.map(describe))];
  return effects.flatMap((effect) => {
    const head = `${effect.type.padEnd(typeWidth)}   ${describe(effect)}`;
    const line = `${head.padEnd(typeWidth + 3 + nameWidth)}   ${effect.reason}`;
    return line.length > width ? [head, `  ${effect.reason}`] : line;
  });
}

function effectsText({ effects }: Plan, { width }: Style): string | false {
  const lines = effectLines(effects, width - 2).map((line) => `  ${printable(line)}`);
  return effects.length > 0 && ["Effects:", ...lines].join("\n");
}
