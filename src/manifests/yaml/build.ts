import { isUtf8 } from "node:buffer";
import { type AliasEvent, EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import { groupBy } from "../../core/collections.js";
import {
  entries,
  equal,
  isList,
  isObject,
  type Json,
  type MutableObject,
  put,
} from "../../core/objects/json.js";
import { type Budget, LIMITS, size, TOO_DEEP } from "../limits.js";
import { type Parsed, YamlFault } from "./events.js";
import { children, lineOfEvent } from "./locate.js";
import { fromFloat, integerOf, keyText, resolvePlain, type Scalar } from "./scalars.js";

interface Anchored {
  readonly value: Json;
  /** About the bytes that it takes as JSON, with its own aliases written out. */
  readonly weight: number;
  readonly height: number;
}

export interface YamlOptions {
  /** A key that is given twice with different values keeps the last, with a warning, as Helm installs it. */
  readonly lastKeyWins?: boolean;
}

const NODE_WEIGHT = 8;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const CORE_TAG = /^(?:!!(\w+)|!<tag:yaml\.org,2002:(\w+)>)$/;

/** Turns the events of one document into its value. It lives as long as the document's anchors. */
export class Builder {
  private readonly anchors = new Map<string, Anchored>();
  private weight = 0;
  private expanded = 0;
  private deepest = 0;

  constructor(
    private readonly parsed: Parsed,
    /** The next event to read. */
    public index: number,
    private readonly budget: Budget,
    private readonly warn: (message: string, line: number) => void,
    private readonly options: YamlOptions,
  ) {}

  value(depth: number): Json {
    const start = this.index;
    const value = this.node(depth);
    if (typeof value === "number" && !Number.isFinite(value)) {
      this.fail("JSON has no infinity or NaN; quote the value if it is text", start);
    }
    return value;
  }

  private node(depth: number): Json {
    const event = this.parsed.events[this.index];
    if (event?.type === EVENT_ID.ALIAS) return this.alias(event, depth);
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return null;
    const { weight, deepest } = this;
    const anchor =
      event.anchorStart < 0 ? undefined : this.parsed.text.slice(event.anchorStart, event.anchorEnd);
    if (anchor !== undefined) {
      // An alias inside its own anchor must not find an older one of that name.
      this.anchors.delete(anchor);
      this.deepest = depth;
    }
    this.weight += NODE_WEIGHT;
    let value: Json;
    if (event.type === EVENT_ID.SCALAR) {
      value = this.scalar(event);
      this.index++;
    } else {
      this.reach(depth + 1);
      value = event.type === EVENT_ID.MAPPING ? this.mapping(depth + 1) : this.sequence(depth + 1);
    }
    if (anchor !== undefined) {
      this.anchors.set(anchor, { value, weight: this.weight - weight, height: this.deepest - depth });
      this.deepest = Math.max(deepest, this.deepest);
    }
    return value;
  }

  /** Aliases share their value, so they cost nothing here; the limit is for whatever walks it later. */
  private alias(event: AliasEvent, depth: number): Json {
    const anchored = this.anchors.get(this.parsed.text.slice(event.anchorStart, event.anchorEnd));
    if (!anchored)
      this.fail("an alias with no anchor before it in its document; quote a value that starts with *");
    this.reach(depth + anchored.height);
    this.weight += anchored.weight;
    this.expanded += anchored.weight;
    this.budget.bytes -= anchored.weight;
    if (this.expanded > LIMITS.aliasBytes) {
      this.fail(`aliases expand to more than the limit of ${size(LIMITS.aliasBytes)} in one document`);
    }
    this.index++;
    return anchored.value;
  }

  private reach(depth: number): void {
    if (depth > LIMITS.depth) this.fail(TOO_DEEP);
    if (depth > this.deepest) this.deepest = depth;
  }

  private sequence(depth: number): Json {
    const items: Json[] = [];
    this.index++;
    while (this.parsed.events[this.index]?.type !== EVENT_ID.POP) items.push(this.value(depth));
    this.index++;
    return items;
  }

  private mapping(depth: number): Json {
    const start = this.index++;
    const result: MutableObject = {};
    let merged: Set<string> | undefined;
    while (this.parsed.events[this.index]?.type !== EVENT_ID.POP) {
      const at = this.index;
      const key = this.key(depth);
      const value = this.value(depth);
      if (key === "<<" && this.isMergeKey(at)) {
        merged ??= new Set();
        this.merge(result, merged, value, at);
      } else {
        const repeated = Object.hasOwn(result, key) && !merged?.delete(key);
        if (repeated && !equal(result[key], value)) this.duplicate(key, value, start, at);
        put(result, key, value);
      }
    }
    this.index++;
    return result;
  }

  private key(depth: number): string {
    const at = this.index;
    const value = this.node(depth);
    if (typeof value === "string") {
      if (value.startsWith("\u00a0\u00a0"))
        this.fail("a no-break space in the indentation; indent with plain spaces", at);
      return value;
    }
    if (isList(value) || isObject(value)) {
      const message = "a map or list cannot be a key; quote text that starts with { or [";
      throw new YamlFault(message, lineOfEvent(this.parsed, at), true);
    }
    const event = this.parsed.events[at];
    const written = event?.type === EVENT_ID.SCALAR ? getScalarValue(this.parsed.text, event) : String(value);
    const key = keyText(value, written);
    if (key === undefined) this.fail("this key is empty, null or too large a number; quote it", at);
    if (key !== written) {
      this.warn(
        `the key ${written} is read as "${key}", as kubectl reads it; quote it to keep it`,
        lineOfEvent(this.parsed, at),
      );
    }
    return key;
  }

  private isMergeKey(at: number): boolean {
    const event = this.parsed.events[at];
    if (event?.type !== EVENT_ID.SCALAR) return false;
    return event.tagStart < 0 ? event.style === SCALAR_STYLE.PLAIN : this.coreTag(event) === "merge";
  }

  private merge(result: MutableObject, merged: Set<string>, value: Json, at: number): void {
    const seen = new Set<string>();
    for (const map of isList(value) ? value : [value]) {
      if (!isObject(map)) this.fail("<< takes a map or a list of maps", at);
      for (const [key, child] of entries(map)) {
        if (seen.has(key)) continue;
        seen.add(key);
        if (!Object.hasOwn(result, key)) {
          put(result, key, child);
          merged.add(key);
        } else if (!equal(result[key], child)) {
          this.fail(
            `ambiguous merge: kubectl lets << override the earlier key "${key}", and YAML does not; write one << as the first key`,
            at,
          );
        }
      }
    }
  }

  private duplicate(key: string, value: Json, mapping: number, at: number): void {
    // A "key" with no value may be a value that only looks like a map.
    const named = value === null ? "" : ` "${key}"`;
    const hint = ["apiVersion", "kind", "metadata"].includes(key)
      ? "; is a --- missing between two objects?"
      : "";
    if (this.options.lastKeyWins) {
      this.warn(
        `duplicate key${named} with another value; the last is used${hint}`,
        lineOfEvent(this.parsed, at),
      );
      return;
    }
    const keys = children(this.parsed, mapping).filter((child, nth) => nth % 2 === 0 && child <= at);
    const places = groupBy(keys, (child) => {
      this.index = child;
      return this.key(0);
    });
    // The second of two objects starts at the first key that is repeated, whether or not its value differs.
    const starts = hint ? [...places.values()].map(([, second = at]) => second) : [];
    this.fail(
      `duplicate key${named}, first given at line ${lineOfEvent(this.parsed, places.get(key)?.[0] ?? mapping)} with another value${hint}`,
      starts.reduce((a, b) => Math.min(a, b), at),
    );
  }

  private scalar(event: ScalarEvent): Scalar {
    if (event.valueEnd - event.valueStart > LIMITS.scalarBytes) {
      this.fail(`one value is longer than the limit of ${size(LIMITS.scalarBytes)}`);
    }
    const text = getScalarValue(this.parsed.text, event);
    // js-yaml joins lines with +. Converting makes V8 flatten the result, which frees the pieces.
    if (!event.fast) Number(text);
    this.weight += text.length;
    if (event.tagStart >= 0) return this.tagged(event, text);
    return event.style === SCALAR_STYLE.PLAIN ? resolvePlain(text) : text;
  }

  private coreTag(event: ScalarEvent): string | undefined {
    const [, short, long] = CORE_TAG.exec(this.parsed.text.slice(event.tagStart, event.tagEnd)) ?? [];
    return short ?? long;
  }

  private tagged(event: ScalarEvent, text: string): Scalar {
    const tag = this.coreTag(event);
    const value = resolvePlain(text);
    const isNumber = typeof value === "number" || typeof value === "bigint";
    const fitting = (fits: boolean): Scalar =>
      fits ? value : this.fail(`the value is not a valid !!${tag}`);
    switch (tag) {
      case "str":
      case "merge":
      case "timestamp":
        return text;
      case "null":
        return fitting(value === null);
      case "bool":
        return fitting(typeof value === "boolean");
      case "int":
        return fitting(isNumber && integerOf(text) !== undefined);
      case "float":
        return isNumber ? fromFloat(Number(value)) : fitting(false);
      case "binary": {
        const encoded = text.replaceAll("\n", "");
        if (encoded.length % 4 !== 0 || !BASE64.test(encoded)) fitting(false);
        const bytes = Buffer.from(encoded, "base64");
        if (!isUtf8(bytes))
          this.fail(
            "this !!binary value is not UTF-8 text, so JSON would corrupt it; drop the tag to send base64",
          );
        return bytes.toString();
      }
      default:
        this.warn(
          "a tag is dropped here, as kubectl drops it; quote a value that starts with !",
          lineOfEvent(this.parsed, this.index),
        );
        return text;
    }
  }

  private fail(message: string, at: number = this.index): never {
    throw new YamlFault(message, lineOfEvent(this.parsed, at));
  }
}
