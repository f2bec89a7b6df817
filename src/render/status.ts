import { groupBy } from "../core/collections.js";
import { describe } from "../core/objects/object.js";
import type { MemberStatus, Status } from "../core/plan/views.js";
import { changeRows } from "./changes.js";
import { code, printable } from "./escape.js";
import { diffMarkdown, markdownTitle } from "./markdown.js";
import type { Style } from "./rows.js";
import { title } from "./summary.js";
import { shortCommit, type Table, tableMarkdown, tableText } from "./table.js";
import { heading, heldText, paragraphs, rowsText } from "./text.js";
import { ago, count } from "./words.js";

const DRIFT_HEADING = "Drift. Running the last revision again would change:";

/** Members that need attention come last, where a long list leaves them on the screen. */
function membersTable({ members }: Status): Table {
  const trouble = ({ health, drifted }: MemberStatus): number => Number(health !== "ready" || drifted);
  return {
    columns: ["Member", "Health", "Drift", "Reason"],
    rows: [...members]
      .sort((a, b) => trouble(a) - trouble(b))
      .map((member) => [
        describe(member),
        member.health,
        member.drifted ? "drifted" : "",
        member.health === "ready" ? "" : member.reason,
      ]),
  };
}

/** `quote` keeps outside text as text in the format at hand. */
function lastRun({ last, lockedBy }: Status, now: number, quote: (text: string) => string): string {
  const commit = last?.commit ? `, from commit ${quote(shortCommit(last.commit))}` : "";
  const revision =
    last &&
    `Revision ${last.revision} ${last.undone ? "failed and was undone" : last.outcome} ${quote(ago(last.time, now))}`;
  return [
    last ? `${revision}, run by ${quote(last.user)}${commit}.` : "No revision yet.",
    ...(lockedBy ? [`Locked by ${quote(lockedBy)}.`] : []),
  ].join(" ");
}

function totals({ members, changes }: Status): string {
  const health = [...groupBy(members, (member) => member.health)].map(
    ([state, all]) => `${all.length} ${state}`,
  );
  const drift = changes.length > 0 ? `${changes.length} drifted.` : "No drift.";
  return `${count(members.length, "member")}${health.length > 0 ? `: ${health.join(", ")}` : ""}. ${drift}`;
}

export async function statusText(status: Status, style: Style): Promise<string> {
  const drift = rowsText(await changeRows(status.changes, style.now), style);
  return paragraphs(
    `${heading(title(status), style)}\n${lastRun(status, style.now, printable)}`,
    status.members.length > 0 && tableText(membersTable(status), style),
    drift && `${DRIFT_HEADING}\n${drift}`,
    heldText(status, style),
    totals(status),
  );
}

export async function statusMarkdown(status: Status, now: number): Promise<string> {
  const drift = diffMarkdown(await changeRows(status.changes, now));
  return paragraphs(
    markdownTitle(status),
    `**${totals(status)}**`,
    lastRun(status, now, code),
    drift && paragraphs(DRIFT_HEADING, drift),
    status.members.length > 0 && tableMarkdown(membersTable(status)),
  );
}
