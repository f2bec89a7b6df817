import { diffChars } from "diff";

/** No name is longer, and comparing costs the square of the length. */
const LONGEST = 64;

/** How many characters have to be added and removed to get from one to the other. */
export function distance(a: string, b: string): number {
  const parts = diffChars(a.slice(0, LONGEST), b.slice(0, LONGEST), { ignoreCase: true });
  return parts.reduce((sum, part) => sum + (part.added || part.removed ? part.count : 0), 0);
}

/** The name that was probably meant, if one is near enough. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  const [best] = names
    .map((name) => ({ name, away: distance(typed, name) / (typed.length + name.length) }))
    .sort((a, b) => a.away - b.away);
  return best && best.away <= 0.4 ? best.name : undefined;
}

/** A question that offers the nearest name, or all of them if none is near. */
export function suggestion(typed: string, names: readonly string[]): string {
  const near = nearest(typed, names);
  return near ? `Did you mean "${near}"?` : `Choose from: ${names.join(", ")}.`;
}
