import { hasStatus } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import type { TrueupError } from "../../core/errors.js";
import { type KubeObject, type Ref, refOf } from "../../core/objects/object.js";
import { failed } from "../../core/rules/readiness/health.js";
import type { Health } from "../../core/rules/readiness.js";
import type { Goal } from "./goals.js";
import type { Listener, WatchedObject } from "./watcher.js";

export interface Progress {
  readonly done: number;
  readonly total: number;
  readonly pending: readonly { readonly ref: Ref; readonly reason: string }[];
}

export interface WaitEntry extends WatchedObject {
  last: KubeObject;
  health: Health;
  /** Why the latest read failed, if it did. */
  unread?: string;
}

/** Where each awaited object stands. One that has reached the goal, or failed, is not judged again. */
export class WaitState implements Listener<WaitEntry> {
  readonly entries: readonly WaitEntry[];
  onChange: ((entry: WaitEntry) => void) | undefined;
  readonly #goal: Goal;

  constructor(objects: readonly WatchedObject[], goal: Goal) {
    this.#goal = goal;
    this.entries = objects.map(({ resource, object }) => ({
      resource,
      object,
      last: object,
      health: goal.atStart(object),
    }));
  }

  inState(state: Health["state"]): WaitEntry[] {
    return this.entries.filter(({ health }) => health.state === state);
  }

  progress(): Progress {
    const pending = this.entries
      .filter(({ health }) => health.state !== "ready")
      .map(({ object, health }) => ({ ref: refOf(object), reason: health.reason }));
    return { done: this.entries.length - pending.length, total: this.entries.length, pending };
  }

  wants(entry: WaitEntry): boolean {
    return entry.health.state === "progressing";
  }

  async see(client: Client, entry: WaitEntry, seen: KubeObject | undefined): Promise<void> {
    entry.unread = undefined;
    if (seen && seen.metadata.uid === entry.object.metadata.uid) {
      entry.last = seen;
      this.#set(entry, await this.#goal.present(client, seen, entry.object));
    } else {
      this.#set(entry, await this.#goal.absent(client, { resource: entry.resource, object: entry.last }));
    }
  }

  miss(entry: WaitEntry, error: TrueupError): void {
    if (hasStatus(error, 403)) this.#set(entry, failed(`it cannot be read: ${error.message}`));
    else entry.unread = error.message;
  }

  #set(entry: WaitEntry, health: Health): void {
    if (health.state === entry.health.state && health.reason === entry.health.reason) return;
    entry.health = health;
    this.onChange?.(entry);
  }
}
