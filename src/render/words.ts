import { describe } from "../core/objects/object.js";
import type { Field, Hook } from "../core/plan/plan.js";

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

const UNITS = [
  ["year", 365 * 86_400_000],
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export function ago(time: string, now: number): string {
  const age = now - Date.parse(time);
  if (Number.isNaN(age)) return time;
  const unit = UNITS.find(([, length]) => age >= length);
  return unit ? `${count(Math.floor(age / unit[1]), unit[0])} ago` : "just now";
}

/** `kubectl-set, 2 days ago`. */
export function author({ manager, time }: Field, now: number): string {
  return time ? `${manager}, ${ago(time, now)}` : `${manager}`;
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export const hookText = (hook: Hook): string => `${hook.event} hook ${describe(hook)}`;
