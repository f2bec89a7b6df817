import { textAt } from "../objects/json.js";
import { ownersAt } from "../objects/managed-fields.js";
import { MEMBER, markedStack, RECORD_TYPE, type Stack, stackText } from "../objects/marks.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { type Path, startsWith } from "../objects/path.js";
import { NOT_FALSE, SENSITIVE } from "../objects/secrecy.js";

type Marker = readonly ["metadata", "labels" | "annotations", string];

const label = (key: string): Marker => ["metadata", "labels", key];
const annotation = (key: string): Marker => ["metadata", "annotations", key];

export const HELM = {
  release: "meta.helm.sh/release-name",
  namespace: "meta.helm.sh/release-namespace",
  /** Helm sets this label on every object, whatever the chart says. */
  managedBy: "app.kubernetes.io/managed-by",
  /** What the name of a stored revision starts with. */
  revision: "sh.helm.release.v1.",
} as const;

const KEEP: readonly (readonly [Marker, RegExp])[] = [
  [annotation("trueup/keep"), NOT_FALSE],
  [label("trueup/keep"), NOT_FALSE],
  [annotation("helm.sh/resource-policy"), /^keep$/i],
  [annotation("kustomize.toolkit.fluxcd.io/prune"), /^disabled$/i],
  [label("kustomize.toolkit.fluxcd.io/prune"), /^disabled$/i],
  [annotation("argocd.argoproj.io/sync-options"), /(^|,)\s*(Prune|Delete)=false\s*(,|$)/i],
  [annotation("kapp.k14s.io/delete-strategy"), /^orphan$/i],
  [annotation("cli-utils.sigs.k8s.io/on-remove"), /^keep$/i],
  [annotation("client.lifecycle.config.k8s.io/deletion"), /^detach$/i],
];

const SAFEGUARDS = [...KEEP.map(([marker]) => marker), annotation(SENSITIVE), label(SENSITIVE)];

/** The first marker names the tool's deployment. The other markers go with it when the object is taken over. */
const TOOL_MARKERS: readonly { readonly by: string; readonly markers: readonly [Marker, ...Marker[]] }[] = [
  {
    by: "Helm release",
    markers: [annotation(HELM.release), annotation(HELM.namespace)],
  },
  {
    by: "Flux Kustomization",
    markers: [label("kustomize.toolkit.fluxcd.io/name"), label("kustomize.toolkit.fluxcd.io/namespace")],
  },
  { by: "Argo CD application", markers: [annotation("argocd.argoproj.io/tracking-id")] },
  { by: "kapp app", markers: [label("kapp.k14s.io/app"), annotation("kapp.k14s.io/identity")] },
  { by: "kpt inventory", markers: [annotation("config.k8s.io/owning-inventory")] },
];

/** The marker that asks for this object never to be deleted. */
export function keepMarker(object: KubeObject): string | undefined {
  return KEEP.find(([marker, keeps]) => {
    const value = textAt(object, ...marker);
    return value !== undefined && keeps.test(value.trim());
  })?.[0][2];
}

/** Whether the field guards its object against a delete or a leak. People add those to live objects. */
export function isSafeguard(path: Path): boolean {
  return SAFEGUARDS.some((marker) => startsWith(path, marker));
}

export function isToolMarker(path: Path): boolean {
  return TOOL_MARKERS.some(({ markers }) => markers.some((marker) => startsWith(path, marker)));
}

interface Deployer {
  readonly stack: Stack | undefined;
  readonly manager: string;
  /** A marker that the manifest states is not another tool's. Without a manifest, neither is a marker that we wrote. */
  readonly manifest?: KubeObject;
}

/** Who else says that the object is theirs. */
export function otherToolOn(live: KubeObject, { stack, manager, manifest }: Deployer): string | undefined {
  const isOurs = (path: Path, stated: boolean): boolean =>
    stated || (!manifest && ownersAt(live, path).some((entry) => entry.manager === manager));

  if (kindOf(live) === "Secret" && live.type === RECORD_TYPE) return "a stack, as its record";
  const other = live.metadata.annotations?.[MEMBER] && markedStack(live);
  if (other && other !== (stack && stackText(stack))) return `stack ${other}`;

  for (const { by, markers } of TOOL_MARKERS) {
    const value = textAt(live, ...markers[0]);
    if (value && !isOurs(markers[0], textAt(manifest, ...markers[0]) === value)) return `${by} ${value}`;
  }

  const owner = live.metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return undefined;
  const stated = manifest?.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid) ?? false;
  const path = ["metadata", "ownerReferences", { uid: owner.uid }];
  return isOurs(path, stated) ? undefined : `its controller, ${owner.kind} ${owner.name}`;
}
