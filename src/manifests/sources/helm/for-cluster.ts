// Renders a chart as `helm install` or `helm upgrade` would on one cluster.

import { unique, uniqueBy } from "../../../core/collections.js";
import { messageOf, TrueupError } from "../../../core/errors.js";
import { Reading } from "../../reading.js";
import { type HelmSource, type ReadOptions, redactUrl } from "../../source.js";
import { splitStream } from "../../yaml/split.js";
import { withChecksumsOf, withOwnSecrets } from "./checksums.js";
import type { ChartCluster, ServedApis, ServedKind } from "./cluster.js";
import { manifestsIn } from "./documents.js";
import { environmentFor, openEndpoint, withKinds } from "./endpoint.js";
import { renderFailure } from "./failure.js";
import { documentsFrom, installOrUpgrade, newKinds, newKindsIn } from "./outline.js";
import { secretValuesIn } from "./secrets.js";
import { type Printed, serverFlags, showCrds, template } from "./template.js";

export interface Rendered {
  readonly output: string;
  /** What `lookup` read from Secrets. */
  readonly sensitiveValues: readonly string[];
}

interface LookedUp extends Pick<Rendered, "sensitiveValues"> {
  readonly missed: readonly string[];
}

interface Rendering {
  readonly source: HelmSource;
  readonly options: ReadOptions;
  readonly cluster: ChartCluster;
  readonly flags: readonly string[];
  /** The cluster's APIs, and those that the sources before this one define. */
  readonly apis: ServedApis;
}

/** What only a render can tell. */
interface Assumed {
  readonly upgrade: boolean;
  /** The new kinds in the chart's `crds/`, which Helm installs before it renders. */
  readonly own: readonly ServedKind[];
  /** Kinds of rendered objects that are not served. A CRD among the templates or in a later source may define them. */
  readonly excused: readonly ServedKind[];
}

/** What a chart's first render in a run came to, so that a further one is a single run of helm on the same terms. */
interface Settled extends Assumed {
  /** The new kinds that the sources before this one define. */
  readonly earlier: readonly ServedKind[];
}

/** A chart needs three at most, unless its objects' kinds change from one render to the next. */
const MAX_ATTEMPTS = 6;
const UNMAPPED = /no matches for kind "([^"]+)" in version "([^"]+)"/g;
const MALFORMED = /unable to (?:build kubernetes objects|continue with install)/i;

const flagsByRun = new WeakMap<ChartCluster, Promise<readonly string[]>>();
const assumedByRun = new WeakMap<ChartCluster, WeakMap<HelmSource, Settled>>();

const idOf = ({ apiVersion, kind }: ServedKind): string => `${apiVersion}/${kind}`;
const idsOf = (kinds: readonly ServedKind[]): string => unique(kinds.map(idOf)).sort().join();

export async function renderFor(
  cluster: ChartCluster,
  source: HelmSource,
  options: ReadOptions,
  reading: Reading,
): Promise<Rendered> {
  const asked = flagsByRun.get(cluster) ?? serverFlags(options, reading);
  flagsByRun.set(cluster, asked);
  const [flags, served, members] = await Promise.all([
    asked,
    cluster.apis(),
    cluster.members(),
    cluster.read("/version"),
  ]);
  const known = assumedByRun.get(cluster) ?? new WeakMap<HelmSource, Settled>();
  assumedByRun.set(cluster, known);
  const before = known.get(source);
  const objects = reading.manifests.map(({ object }) => object);
  const earlier = before?.earlier ?? newKinds(objects, served);
  const rendering = { source, options, cluster, flags, apis: withKinds(served, earlier) };

  let last: Assumed = before ?? { upgrade: false, own: [], excused: [] };
  const render = async (upgrade: boolean): Promise<Rendered & LookedUp & Assumed> => {
    const rendered = await settle(rendering, { ...last, upgrade }, reading);
    last = rendered;
    return rendered;
  };
  const namespace = source.namespace ?? options.namespace ?? "default";
  const { output, sensitiveValues, missed, ...assumed } = await (before
    ? render(before.upgrade)
    : installOrUpgrade(render, members, namespace));
  known.set(source, { ...assumed, earlier });
  reading.charge(Buffer.byteLength(output), "the output of helm");
  const afterwards = withOwnSecrets(cluster, output, missed, namespace);
  const later = afterwards && (await attempt({ ...rendering, cluster: afterwards }, assumed)).output;
  return { output: later ? withChecksumsOf(later, output) : output, sensitiveValues };
}

/** Renders until what was assumed agrees with the result. A chart whose kinds are all served takes one render. */
async function settle(
  rendering: Rendering,
  start: Assumed,
  reading: Reading,
): Promise<Rendered & LookedUp & Assumed> {
  const { source, options, apis } = rendering;
  let { own, excused } = start;
  let askedForCrds = false;
  for (let attempts = 1; ; attempts++) {
    const assumed = { upgrade: start.upgrade, own, excused };
    const { output, stderr, sensitiveValues, missed } = await attempt(rendering, assumed);
    if (output !== undefined) {
      own = newKindsIn(documentsFrom(output, "crds"), apis);
      if (idsOf(own) === idsOf(assumed.own) || attempts >= MAX_ATTEMPTS)
        return { ...assumed, output, sensitiveValues, missed };
      askedForCrds = true;
      continue;
    }
    excused = [...excused, ...unmappedIn(stderr)];
    if (!askedForCrds) {
      // A template may insist on a kind from `crds/`, or look it up, and then there is no output to find it in.
      const { output: crds = "" } = await showCrds(source, options);
      own = newKindsIn(
        [...splitStream(crds)].map(({ text }) => text),
        apis,
      );
      askedForCrds = true;
    }
    const learnt = idsOf(own) !== idsOf(assumed.own) || idsOf(excused) !== idsOf(assumed.excused);
    if (learnt && attempts < MAX_ATTEMPTS) continue;
    if (MALFORMED.test(stderr)) await reportMalformed(rendering, reading);
    throw await renderFailure(source, options.cwd, stderr, sensitiveValues);
  }
}

async function attempt(
  { source, options, cluster, flags, apis }: Rendering,
  { upgrade, own, excused }: Assumed,
): Promise<Printed & LookedUp> {
  const endpoint = await openEndpoint({ cluster, apis: withKinds(apis, own), excused });
  try {
    const env = environmentFor(endpoint, options.env);
    const all = upgrade ? [...flags, "--is-upgrade"] : flags;
    // Only the render that is used counts towards the limit on the input.
    const printed = await template(source, { ...options, env }, new Reading(options.signal), all);
    const [failure] = endpoint.failures;
    if (failure instanceof TrueupError && failure.code === "server") {
      const message = `chart ${redactUrl(source.helm)} could not look something up: ${messageOf(failure)}`;
      throw new TrueupError("server", message);
    }
    if (endpoint.failures.length > 0) throw failure;
    return { ...printed, sensitiveValues: secretValuesIn(endpoint.found), missed: endpoint.missed };
  } finally {
    endpoint.close();
  }
}

function unmappedIn(stderr: string): ServedKind[] {
  const kinds = [...stderr.matchAll(UNMAPPED)].map(([, kind = "", apiVersion = ""]) => ({
    apiVersion,
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: true,
  }));
  return uniqueBy(kinds, idOf);
}

/** Helm quotes an object that lacks a kind or a name, and does not say where it is. A render without a cluster shows that. */
async function reportMalformed({ source, options }: Rendering, reading: Reading): Promise<void> {
  const { output = "" } = await template(source, options, new Reading(options.signal));
  await manifestsIn(output, source, reading);
}
