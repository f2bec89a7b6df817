import { diffChars } from "diff";

/** No name is longer, and comparing costs the square of the length. */
const LONGEST = 64;

function distance(a: string, b: string): number {
  const parts = diffChars(a.slice(0, LONGEST), b.slice(0, LONGEST), { ignoreCase: true });
  return parts.reduce((sum, part) => sum + (part.added || part.removed ? part.count : 0), 0);
}

/** A question that offers the nearest name, or all of them if none is near. */
export function suggestion(typed: string, names: readonly string[]): string {
  const [nearest] = names
    .map((name) => ({ name, away: distance(typed, name) / (typed.length + name.length) }))
    .sort((a, b) => a.away - b.away);
  return nearest && nearest.away <= 0.4
    ? `Did you mean "${nearest.name}"?`
    : `Choose from: ${names.join(", ")}.`;
}
