import { type Json, type JsonObject, mapValues } from "./json.js";

export type StringMap = { readonly [key: string]: string };

export type OwnerReference = {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
};

export type ManagedFieldsEntry = {
  readonly manager?: string;
  readonly operation?: string;
  readonly apiVersion?: string;
  readonly time?: string;
  readonly subresource?: string;
  readonly fieldsType?: string;
  readonly fieldsV1?: JsonObject;
};

export interface Metadata extends JsonObject {
  readonly name: string;
  readonly namespace?: string;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly deletionTimestamp?: string;
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly finalizers?: readonly string[];
  readonly ownerReferences?: readonly OwnerReference[];
  readonly managedFields?: readonly ManagedFieldsEntry[];
}

/** Any Kubernetes object. */
export interface KubeObject extends JsonObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
}

/** Where an object was written down. */
export interface Source {
  readonly file: string;
  readonly line: number;
}

/** An object as its file states it. Labels and annotations may still hold nulls. */
export interface Manifest {
  readonly object: KubeObject;
  readonly source: Source;
  /** The sources that were read along with it and gave nothing. The manifests of one reading share the array. */
  readonly emptySources?: readonly string[];
  /**
   * Values that are hidden wherever they land in any object of the run, plain or in base64, from four
   * characters up. The manifests of one source may share one array, which is then read once.
   */
  readonly sensitiveValues?: readonly string[];
  readonly [RENDERED]?: ChartItem;
}

/** An object's identity, which no API version is part of. Core's group and a missing namespace are "". */
export interface Ref {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function refOf(object: KubeObject): Ref {
  const { namespace = "", name } = object.metadata;
  return { group: groupOf(object.apiVersion), kind: object.kind, namespace, name };
}

export function keyOf(ref: Ref): string {
  return `${ref.group}/${ref.kind}/${ref.namespace}/${ref.name}`;
}

/** `Deployment.apps`, or `ConfigMap` in the core group: how the rule tables name a kind. */
export function groupKind(of: { readonly group: string; readonly kind: string }): string {
  return of.group ? `${of.kind}.${of.group}` : of.kind;
}

export function kindOf(object: KubeObject): string {
  return groupKind({ group: groupOf(object.apiVersion), kind: object.kind });
}

/** `Deployment shop/web`. */
export function describe(ref: { kind: string; namespace?: string; name: string }): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ""}${ref.name}`;
}

/** No object has such a name. In a URL it would stand for another one, or for a subresource. */
export function leadsElsewhere(name: string): boolean {
  return /^\.\.?$|[/%]/.test(name);
}

export function place(source: Source): string {
  return `${source.file}:${source.line}`;
}

export function withMetadata(object: KubeObject, changes: Partial<Metadata>): KubeObject {
  return { ...object, metadata: { ...object.metadata, ...changes } };
}

/** One kind at one version, as discovery describes it. */
export interface Resource {
  readonly group: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
  readonly subresources: readonly string[];
  /** Writes go to this subresource instead of the object. */
  readonly subresource?: string;
  /** The singular and short names. */
  readonly aliases: readonly string[];
}

/** `Deployment.apps` as a group and a kind. */
export function splitKind(text: string): Pick<Ref, "group" | "kind"> {
  const [kind = "", ...group] = text.split(".");
  return { group: group.join("."), kind };
}

/** A chart that can be rendered again, so that what it generates shows as a difference. */
export interface Chart {
  /** The first render, then each further one with its objects in the order of the first. */
  readonly renders: readonly (readonly (KubeObject | undefined)[])[];
  /** The values that the user and the chart's own file give. */
  values(): Promise<Json[]>;
  /** Adds to `renders`. */
  renderAgain(inLaterSecond: boolean): Promise<void>;
  /** The same chart with a new first render. */
  anew(): Promise<Chart>;
  /** What the next run will read of the chart, from the cluster as it is now and a stack with these members. */
  readAgain(members: readonly (Ref & { readonly written: boolean })[]): Promise<Manifest[]>;
}

/** Which of a chart's objects a manifest is. */
interface ChartItem {
  readonly chart: Chart;
  readonly index: number;
}

/** The key of a manifest's `ChartItem`. A symbol survives a program's `{ ...manifest }`, and stays out of JSON. */
export const RENDERED = Symbol("rendered");

const SERVER_METADATA = new Set([
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
]);

/** What a write to the object can set. Without a status subresource, `status` is a field like any other. */
export function contentOf(object: KubeObject, resource: Pick<Resource, "subresources">): KubeObject {
  const separateStatus = resource.subresources.includes("status");
  return mapValues(object, (value, key) => {
    if (key !== "metadata") return key === "status" && separateStatus ? undefined : value;
    return mapValues(object.metadata, (field, name) =>
      SERVER_METADATA.has(name) ? undefined : field,
    ) as Metadata;
  }) as KubeObject;
}

export const chartsOf = (manifests: readonly Manifest[]): Chart[] =>
  manifests.flatMap((each) => each[RENDERED]?.chart ?? []);
