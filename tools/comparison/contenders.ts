/** Where a tool finds its input: a chart whose templates are plain manifests, which the other tools read as such. */
export interface Place {
  readonly chart: string;
  readonly manifests: string;
  readonly namespace: string;
}

/** How each tool is usually called, with no plugin and no protective flag. */
export interface Contender {
  readonly name: "trueup" | "kubectl" | "kapp" | "Helm";
  readonly program: string;
  readonly version: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  /** Applies and prunes. */
  readonly deploy: (place: Place) => string[];
  /** Answers its question, if it has one. */
  readonly yes: readonly string[];
  /** Keeps it from waiting for workloads, which never start where there is no kubelet. */
  readonly noWait: readonly string[];
  /** Has it wait for workloads for five seconds, and do all that it can about a failure. */
  readonly wait: readonly string[];
  /** Adds changed fields to what it shows before it asks. */
  readonly fields: readonly string[];
  /** Shows what a deploy would do. */
  readonly preview: (place: Place) => string[];
  /** The way out when it refuses to run after it was killed: a command to run first, or flags to add. */
  readonly recover?: {
    readonly how: string;
    readonly first?: (place: Place) => string[];
    readonly flags?: string[];
  };
}

const input = ({ manifests, namespace }: Place): string[] => ["-f", manifests, "-n", namespace];
const kappDeploy = (place: Place): string[] => ["deploy", ...input(place), "-a", "app"];
const helmUpgrade = ({ chart, namespace }: Place): string[] => [
  "upgrade",
  "--install",
  "app",
  chart,
  "-n",
  namespace,
];

export const CONTENDERS: readonly Contender[] = [
  {
    name: "trueup",
    program: "trueup",
    version: ["--version"],
    deploy: (place) => ["set", ...input(place), "--stack", "app"],
    yes: ["--yes"],
    noWait: [],
    wait: ["--rollback-on-failure", "--timeout=5s"],
    fields: [],
    preview: (place) => ["plan", ...input(place), "--stack", "app"],
    recover: { how: "until the lock expires", flags: ["--lock-timeout=2m"] },
  },
  {
    name: "kubectl",
    program: "kubectl",
    version: ["version", "--client"],
    env: { KUBECTL_APPLYSET: "true" },
    deploy: (place) => ["apply", ...input(place), "--prune", "--applyset=app"],
    yes: [],
    noWait: [],
    wait: [],
    fields: [],
    preview: (place) => ["diff", ...input(place)],
  },
  {
    name: "kapp",
    program: "kapp",
    version: ["version"],
    deploy: kappDeploy,
    yes: ["--yes"],
    noWait: ["--wait=false"],
    wait: ["--wait-timeout=5s"],
    fields: ["-c"],
    preview: (place) => [...kappDeploy(place), "-c", "--diff-run", "--tty"],
  },
  {
    name: "Helm",
    program: "helm",
    version: ["version", "--short"],
    deploy: helmUpgrade,
    yes: [],
    noWait: [],
    wait: ["--rollback-on-failure", "--timeout=5s"],
    fields: [],
    preview: (place) => [...helmUpgrade(place), "--dry-run=server"],
    recover: { how: "until `helm rollback`", first: ({ namespace }) => ["rollback", "app", "-n", namespace] },
  },
];
