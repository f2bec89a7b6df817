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
  readonly signal?: AbortSignal;
}
