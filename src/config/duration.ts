import { inputError } from "../core/errors.js";

const UNITS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
/** Node's timers overflow past 24 days. */
const MAX_DURATION_MS = 24 * 24 * 3_600_000;

/** Milliseconds from `90s`, `5m` or `1h30m`. A bare number is seconds, as in kubectl's `--request-timeout`. */
export function parseDuration(text: string): number {
  const spelled = /^\d+$/.test(text) ? `${text}s` : text;
  const parts = [...spelled.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/gy)];
  const total = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
  if (parts.length === 0 || parts.map(([whole]) => whole).join("") !== spelled || total > MAX_DURATION_MS) {
    throw inputError(`"${text}" is not a duration. Write it like 90s, 5m or 1h30m, up to 24 days.`);
  }
  return Math.ceil(total);
}
