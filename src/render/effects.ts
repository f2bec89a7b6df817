import { describe } from "../core/objects/object.js";
import type { Effect, Plan } from "../core/plan/plan.js";
import { printable } from "./escape.js";
import type { Style } from "./rows.js";

/** The effects in columns, not escaped yet. A reason that does not fit in `width` gets a line of its own. */
export function effectLines(effects: readonly Effect[], width = Number.POSITIVE_INFINITY): string[] {
  const widest = (texts: readonly string[]): number =>
    texts.reduce((most, { length }) => Math.max(most, length), 0);
  const [typeWidth, nameWidth] = [widest(effects.map(({ type }) => type)), widest(effects.map(describe))];
  return effects.flatMap((effect) => {
    const subject = `${effect.type.padEnd(typeWidth)}   ${describe(effect)}`;
    const line = `${subject.padEnd(typeWidth + 3 + nameWidth)}   ${effect.reason}`;
    return line.length > width ? [subject, `  ${effect.reason}`] : line;
  });
}

export function effectsText({ effects }: Plan, { width }: Style): string | false {
  const lines = effectLines(effects, width - 2).map((line) => `  ${printable(line)}`);
  return effects.length > 0 && ["Effects:", ...lines].join("\n");
}
