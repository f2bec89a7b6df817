import { createHash } from "node:crypto";
import { unique } from "../collections.js";
import { inputError } from "../errors.js";
import { groupKind, type KubeObject, keyOf, type Ref, refOf, withMetadata } from "./object.js";

export const PART_OF = "applyset.kubernetes.io/part-of";
export const MEMBER = "trueup/member";
/** The annotation on an object that came from a chart's `crds/`. */
export const CHART_CRD = "trueup/chart-crd";
/** On such an object once it is untracked: the stack that it left, and its generation then. */
export const LEFT_STACK = "trueup/left-stack";
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
export const WAVE = "argocd.argoproj.io/sync-wave";
export const DEPENDS_ON = "config.kubernetes.io/depends-on";
/** On a stack's record and on the Secrets that hold its history. */
export const RECORD_TYPE = "trueup/record";

export interface Stack {
  readonly namespace: string;
  readonly name: string;
  /** The ApplySet id of its record. */
  readonly id: string;
}

const LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const STACK = new RegExp(`^(${LABEL}/)?${LABEL}(\\.${LABEL}){0,2}$`);

export function parseStack(text: string, defaultNamespace: string): Stack {
  if (!STACK.test(text)) {
    throw inputError(
      `"${text}" is not a stack name. Write [NAMESPACE/]NAME in lower-case letters, digits and dashes.`,
    );
  }
  const [name = "", namespace = defaultNamespace] = text.split("/").reverse();
  return { namespace, name, id: applySetId(recordName(name), namespace, "Secret", "") };
}

export function recordName(stackName: string): string {
  return `trueup.${stackName}`;
}

export function applySetId(name: string, namespace: string, kind: string, group: string): string {
  return `applyset-${createHash("sha256").update([name, namespace, kind, group].join(".")).digest("base64url")}-v1`;
}

export function stackText({ namespace, name }: Stack): string {
  return `${namespace}/${name}`;
}

export function marked(object: KubeObject, stack: Stack): KubeObject {
  const { labels, annotations } = object.metadata;
  return withMetadata(object, {
    labels: { ...labels, [PART_OF]: stack.id },
    annotations: { ...annotations, [MEMBER]: `${stackText(stack)}:${keyOf(refOf(object))}` },
  });
}

/** The stack that the object's annotation names. A copy from another object names none. */
export function markedStack(object: KubeObject): string | undefined {
  const mark = object.metadata.annotations?.[MEMBER] ?? "";
  const stack = mark.slice(0, Math.max(0, mark.indexOf(":")));
  return mark === `${stack}:${keyOf(refOf(object))}` ? stack : undefined;
}

export function hasMarks(object: KubeObject, stack: Stack): boolean {
  return object.metadata.labels?.[PART_OF] === stack.id && markedStack(object) === stackText(stack);
}

/** The name under which a copy of an object is dry-run. */
export const probeName = (name: string) => `${name.slice(0, 38).replace(/[^a-z0-9]+$/, "")}-trueup-probe`;

// What an ApplySet's parent says, be it a stack's record or kubectl's own.

export const APPLYSET_ID = "applyset.kubernetes.io/id";
export const TOOLING = "applyset.kubernetes.io/tooling";
export const KINDS = "applyset.kubernetes.io/contains-group-kinds";
/** kubectl wrote this one up to 1.28. */
export const RESOURCES = "applyset.kubernetes.io/contains-group-resources";
export const NAMESPACES = "applyset.kubernetes.io/additional-namespaces";

/** Where an ApplySet's members are to be looked for. */
export interface Scope {
  readonly kinds: readonly string[];
  readonly namespaces: readonly string[];
}

export function scopeOf(members: readonly Ref[]): Scope {
  return { kinds: members.map(groupKind), namespaces: members.map(({ namespace }) => namespace) };
}

/** The annotations by which ApplySet tools find the members of a parent in `home`. */
export function parentAnnotations(scope: Scope, home: string, tooling: string): Record<string, string> {
  const joined = (items: readonly string[]): string => unique(items).sort().join(",");
  return {
    [TOOLING]: tooling,
    [KINDS]: joined(scope.kinds),
    [NAMESPACES]: joined(scope.namespaces.filter((each) => each && each !== home)),
  };
}
