/** One attempt at one request. It holds no header and no body. */
export interface RequestLog {
  readonly method: string;
  /** The path and the query. */
  readonly url: string;
  /** Missing when no answer came. */
  readonly status: number | undefined;
  readonly milliseconds: number;
  /** Counts from 1. */
  readonly attempt: number;
}

/** kubectl's connection flags, and the transport's own settings. */
export interface ConnectOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly cluster?: string;
  readonly user?: string;
  readonly server?: string;
  readonly token?: string;
  readonly certificateAuthority?: string;
  readonly clientCertificate?: string;
  readonly clientKey?: string;
  readonly insecureSkipTlsVerify?: boolean;
  readonly tlsServerName?: string;
  readonly username?: string;
  readonly password?: string;
  readonly as?: string;
  readonly asGroup?: readonly string[];
  readonly asUid?: string;
  readonly disableCompression?: boolean;
  /** How long one attempt may take. Missing or 0 means 60 seconds. */
  readonly requestTimeoutMs?: number;
  /** The most requests in flight; 32 unless given. */
  readonly concurrency?: number;
  readonly onRequest?: (log: RequestLog) => void;
}

/** What a connection needs from the process that it runs in. */
export interface Host {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly cwd: string;
  /** Standard input is a terminal, and no manifests are read from it. */
  readonly interactive: boolean;
  /** Where a pod's service account is mounted, if not in the standard place. */
  readonly accountFolder?: string;
}
