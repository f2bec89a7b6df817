import { type Problem, problemText } from "../core/errors.js";
import { type Change, hasWork, type Plan } from "../core/plan/plan.js";
import { detailRows, HELD_HEADING, headRow, heldRows, hookRow, keptSections } from "./changes.js";
import { code, fenced, folded } from "./escape.js";
import type { Row } from "./rows.js";
import { remedy, unverifiedNote, verdict } from "./summary.js";
import { effectLines, paragraphs } from "./text.js";
import { irreversibleSections, undoSections } from "./undo.js";
import { count } from "./words.js";

/** GitHub refuses a comment of more than 65,536 characters. The rest is for a workflow's own words. */
const COMMENT_BYTES = 60_000;
const MAX_LINE_LENGTH = 1000;
const CLOSING_BYTES = 200;

/** In a `diff` block, these marks colour their line. */
function diffLine({ depth, mark, text, notes = [] }: Row): string {
  return `${mark} ${depth === 2 ? "    " : ""}${[text, ...notes].join("   ")}`;
}

function clipped(text: string): string {
  return text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH)}…` : text;
}

/** As many of the first lines as fit in `room`. */
function block(language: string, all: readonly string[], room: number): string {
  const lines = all.slice(0, Math.max(0, Math.floor(room / 4))).map(clipped);
  for (let shown = lines.length; shown > 0; shown = Math.floor(shown * 0.9)) {
    const rest = shown < all.length ? [`… and ${count(all.length - shown, "more line")}`] : [];
    const text = fenced(language, [...lines.slice(0, shown), ...rest]);
    if (Buffer.byteLength(text) <= room) return text;
  }
  return "";
}

export function diffMarkdown(rows: readonly Row[]): string {
  return block("diff", rows.map(diffLine), COMMENT_BYTES / 2);
}

function problems(label: string, list: readonly Problem[], room: number): string {
  const lines = list.flatMap((problem) => problemText(problem).split("\n"));
  return list.length > 0 ? paragraphs(`**${label}**`, block("text", lines, room)) : "";
}

/** What can lose something comes first, so that it is the last to be cut. */
function risk({ action, blockedBy, state }: Change): number {
  if (blockedBy.length > 0 || state === "failed") return 0;
  return { delete: 1, recreate: 1, untrack: 2, update: 3, create: 4 }[action];
}

function withState(row: Row, state: Change["state"]): string {
  return diffLine(row) + (state ? `   (${state === "skipped" ? "not done" : state})` : "");
}

const listLine = (change: Change): string => withState(headRow(change), change.state);

export function markdownTitle({ stack, context, mode }: Plan, target?: string): string {
  const what = `${stack ? `Stack ${code(stack)}` : "Objects"}${context && ` on ${code(context)}`}`;
  return `### ${target ? `${code(target)}: ` : ""}${what} (${mode})`;
}

/** A plan for a pull request: the summary first, the diffs folded, and no larger than `room`. */
export async function planMarkdown(
  plan: Plan,
  now: number,
  { target, room = COMMENT_BYTES }: { target?: string; room?: number } = {},
): Promise<string> {
  const parts: string[] = [];
  let left = room - CLOSING_BYTES;
  const add = (part: string | undefined | false): boolean => {
    const size = part ? Buffer.byteLength(part) + 2 : 0;
    if (!part || size > left) return false;
    parts.push(part);
    left -= size;
    return true;
  };
  const changes = plan.changes.toSorted((a, b) => risk(a) - risk(b));
  const lift = remedy(plan);
  add(markdownTitle(plan, target));
  add(`**${verdict(plan)}**`);
  add(unverifiedNote(plan));
  add(problems("Errors", plan.errors, left / 3));
  add(block("diff", changes.map(listLine), left / 2));
  add(
    plan.effects.length > 0 && paragraphs("**Effects**", block("text", effectLines(plan.effects), left / 3)),
  );
  add(
    block(
      "diff",
      plan.hooks.map((hook) => withState(hookRow(hook), hook.state)),
      left / 4,
    ),
  );
  add(lift && paragraphs(lift.lead, fenced("sh", [lift.flags])));
  for (const { heading, lines } of plan.undo ? undoSections(plan) : irreversibleSections(plan))
    add(paragraphs(`**${heading}**`, block("text", lines, left / 5)));
  add(
    plan.held.length > 0 &&
      paragraphs(`**${HELD_HEADING}**`, block("text", heldRows(plan).map(diffLine), left / 5)),
  );
  add(problems("Warnings", plan.warnings, left / 5));
  for (const { heading, rows } of keptSections(plan, now)) {
    const kept = block("text", rows.map(diffLine), left / 5);
    add(kept && folded(heading, kept));
  }
  let omitted = 0;
  for (const change of changes.filter(({ fields }) => fields.length > 0)) {
    const diff = block("diff", (await detailRows(change, now)).map(diffLine), Math.min(left, room / 4));
    if (!add(diff && folded(headRow(change).text, diff))) omitted++;
  }
  return paragraphs(
    ...parts,
    omitted > 0 && `Left out to fit a comment: ${count(omitted, "diff")}. \`-o text\` shows them all.`,
  );
}

/** The plans of several targets in one comment: each one's summary, then what there is room for. */
export async function targetsMarkdown(
  plans: readonly (Plan & { readonly target: string })[],
  now: number,
): Promise<string> {
  const lines = plans.map((plan) => `${plan.target}: ${verdict(plan)}`);
  const overview = block("text", lines, COMMENT_BYTES / 2);
  const notable = plans.filter(
    (plan) => hasWork(plan) || plan.held.length + plan.errors.length + plan.warnings.length > 0,
  );
  const room = (COMMENT_BYTES - Buffer.byteLength(overview)) / notable.length;
  const sections = notable.map((plan) => planMarkdown(plan, now, { target: plan.target, room }));
  const shown = room > 2 * CLOSING_BYTES ? await Promise.all(sections) : [];
  return paragraphs(`## ${count(plans.length, "target")}`, overview, ...shown);
}
