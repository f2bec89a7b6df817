import type { Connection } from "./connection.js";

/** What would otherwise be taken from the process. */
export interface Environment {
  /** What relative paths start from; `process.cwd()` unless given. */
  readonly cwd?: string;
  /** The whole environment, also of the programs that are run; `process.env` unless given. */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

export interface ReadOptions extends Environment {
  /** Whether subfolders are read. It must be stated when one of them holds manifests. */
  readonly recursive?: boolean;
  /** The release namespace of charts that name none. */
  readonly namespace?: string;
  /** The cluster that charts are rendered for. It must be stated with a chart; null gives Helm's defaults. */
  readonly connection?: Connection | null;
  /** The stack that will be planned. A chart is rendered as an upgrade once the stack has its objects. */
  readonly stack?: string;
  /** What `${NAME}` becomes. A sensitive value is hidden wherever it lands. One that nothing uses is an error. */
  readonly variables?: Readonly<
    Record<string, string | number | boolean | { readonly value: string; readonly sensitive: boolean }>
  >;
  /** Each is `REPO:TAG`, `REPO@DIGEST` or `OLD=NEW:TAG`. One that matches nothing is an error. */
  readonly images?: readonly string[];
  /** Whether `exec` sources may run. */
  readonly enableExec?: boolean;
  readonly signal?: AbortSignal;
}
