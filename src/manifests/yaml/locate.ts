import { EVENT_ID, type Event, getScalarValue } from "js-yaml";
import type { Parsed } from "./events.js";

export type KeyPath = readonly (string | number)[];

/** Where a value and its parts were written. */
export interface Position {
  /** The line of the key or item at `path`, or of the nearest one above it that was written out. */
  lineOf(path: KeyPath): number;
  /** The items of the list under `key`. None, if an alias or a merge supplied it. */
  itemsOf(key: string): Position[];
}

/** The line of the event at `index`. An empty value has no offset, and takes that of what precedes it. */
export function lineOfEvent(parsed: Parsed, index: number): number {
  for (let at = index; at >= 0; at--) {
    const offset = offsetOf(parsed.events[at]);
    if (offset >= 0) return parsed.lineAt(offset);
  }
  return parsed.lineAt(0);
}

function offsetOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return Math.max(event.valueStart, event.tagStart);
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && "start" in event ? event.start : -1;
}

export function positionAt(parsed: Parsed, index: number): Position {
  return {
    lineOf(path) {
      let label = index;
      let value = index;
      for (const step of path) {
        const found = typeof step === "number" ? children(parsed, value)[step] : findKey(parsed, value, step);
        if (found === undefined) break;
        label = found;
        value = typeof step === "number" ? found : found + 1;
      }
      return lineOfEvent(parsed, label);
    },
    itemsOf(key) {
      const found = findKey(parsed, index, key);
      return found === undefined ? [] : children(parsed, found + 1).map((item) => positionAt(parsed, item));
    },
  };
}

/** The events that start a collection's items, or its keys and values in turn. */
export function children({ events }: Parsed, index: number): number[] {
  const opens = (at: number): boolean =>
    events[at]?.type === EVENT_ID.MAPPING || events[at]?.type === EVENT_ID.SEQUENCE;
  const found: number[] = [];
  for (let at = index + 1, depth = opens(index) ? 1 : 0; depth > 0; at++) {
    if (events[at]?.type === EVENT_ID.POP) depth--;
    else if (depth === 1) found.push(at);
    if (opens(at)) depth++;
  }
  return found;
}

function findKey(parsed: Parsed, index: number, key: string): number | undefined {
  if (parsed.events[index]?.type !== EVENT_ID.MAPPING) return undefined;
  return children(parsed, index).find((child, nth) => {
    const event = parsed.events[child];
    return nth % 2 === 0 && event?.type === EVENT_ID.SCALAR && getScalarValue(parsed.text, event) === key;
  });
}
