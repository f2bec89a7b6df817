import { isObject, type Json, listAt, own, textAt } from "../core/objects/json.js";
import { groupKind, groupOf, type Ref, type Resource } from "../core/objects/object.js";
import { isDiscoveryAnswer, isResourceListAnswer } from "./answers.js";
import { ApiError, attempt } from "./api-error.js";
import { type Client, versionPath } from "./client.js";

const AGGREGATED = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat("application/json")
  .join(",");

interface Served {
  readonly apiVersion: string;
  /** Absent when the server behind this version does not answer. */
  readonly resources: readonly Resource[] | undefined;
  /** The kinds that subresources answer with, such as `Scale` for `deployments/scale`. */
  readonly subresources?: readonly Pick<Resource, "apiVersion" | "kind" | "plural" | "namespaced">[];
}

const NEEDED_VERBS = ["get", "list", "create", "patch", "update", "delete"];

function usefulness({ verbs }: Resource): number {
  return NEEDED_VERBS.filter((verb) => verbs.includes(verb)).length;
}

/** The kinds that a cluster serves. Within a group, preferred versions come first. */
export class Discovery {
  /** API versions that are registered but cannot be reached. What they hold is unknown. */
  readonly unavailable: readonly string[];
  /** What discovery answered. */
  readonly served: readonly Served[];
  readonly #byKind = new Map<string, Resource[]>();

  constructor(served: readonly Served[]) {
    this.served = served;
    this.unavailable = served.filter(({ resources }) => !resources).map(({ apiVersion }) => apiVersion);
    this.add(served.flatMap(({ resources }) => resources ?? []));
  }

  add(resources: readonly Resource[]): void {
    for (const resource of resources) {
      const versions = [...this.versions(resource)];
      const rival = this.exact(resource.apiVersion, resource.kind);
      // OpenShift serves Template as `templates`, and as `processedtemplates`, which stores nothing.
      if (!rival) versions.push(resource);
      else if (usefulness(resource) > usefulness(rival)) versions[versions.indexOf(rival)] = resource;
      this.#byKind.set(groupKind(resource), versions);
    }
  }

  versions(of: Pick<Ref, "group" | "kind">): readonly Resource[] {
    return this.#byKind.get(groupKind(of)) ?? [];
  }

  exact(apiVersion: string, kind: string): Resource | undefined {
    return this.versions({ group: groupOf(apiVersion), kind }).find((each) => each.apiVersion === apiVersion);
  }

  preferred(of: Pick<Ref, "group" | "kind">): Resource | undefined {
    return this.versions(of)[0];
  }

  /** Each kind once, at its preferred version. */
  all(): readonly Resource[] {
    return [...this.#byKind.values()].flatMap((versions) => versions.slice(0, 1));
  }

  isUnavailable(group: string): boolean {
    return this.unavailable.some((apiVersion) => groupOf(apiVersion) === group);
  }

  /** Resolves what people type for a kind, as kubectl does: `deploy`, `Deployment`, `deployments.apps`. */
  named(text: string): Resource | undefined {
    const [name = "", ...rest] = text.toLowerCase().split(".");
    const qualifier = rest.join(".");
    return [...this.#byKind.values()].flat().find((resource) => {
      const versioned = resource.apiVersion.split("/").reverse().join(".");
      const names = [resource.kind.toLowerCase(), resource.plural, ...resource.aliases];
      return names.includes(name) && ["", resource.group, versioned].includes(qualifier);
    });
  }
}

export async function discover(client: Client): Promise<Discovery> {
  const answers = await Promise.all(
    ["/api", "/apis"].map((path) => client.read(path, isDiscoveryAnswer, { accept: AGGREGATED })),
  );
  const served = await Promise.all(
    answers.map((answer) =>
      textAt(answer, "kind") === "APIGroupDiscoveryList" ? fromAggregated(answer) : oneByOne(client, answer),
    ),
  );
  return new Discovery(served.flat());
}

/** Asks one API version directly. It knows a new CRD a moment before the aggregated answer does. */
export async function discoverVersion(client: Client, apiVersion: string): Promise<Resource[] | ApiError> {
  const answer = await attempt(client.read(versionPath(apiVersion), isObject));
  if (answer instanceof ApiError) return answer;
  // One broken aggregated API must not stop the runs that do not use it.
  if (!isResourceListAnswer(answer))
    return new ApiError({ status: 502, body: `${apiVersion} has no list of resources` });
  const listed = listAt(answer, "resources");
  const names = listed.map((each) => textAt(each, "name") ?? "");
  return listed.flatMap((each, index) => {
    const plural = names[index] ?? "";
    if (plural.includes("/")) return [];
    return {
      group: groupOf(apiVersion),
      apiVersion,
      kind: textAt(each, "kind") ?? "",
      plural,
      namespaced: own(each, "namespaced") === true,
      verbs: texts(each, "verbs"),
      subresources: names
        .filter((name) => name.startsWith(`${plural}/`))
        .map((name) => name.split("/")[1] ?? ""),
      aliases: [textAt(each, "singularName") ?? "", ...texts(each, "shortNames")],
    };
  });
}

function texts(value: Json, key: string): string[] {
  return listAt(value, key).map(String);
}

function fromAggregated(answer: Json): Served[] {
  return listAt(answer, "items").flatMap((item) => {
    const group = textAt(item, "metadata", "name") ?? "";
    return listAt(item, "versions").map((version) => {
      const apiVersion = [group, textAt(version, "version")].filter(Boolean).join("/");
      if (textAt(version, "freshness") === "Stale") return { apiVersion, resources: undefined };
      const resources = listAt(version, "resources").map((each) => ({
        group,
        apiVersion,
        kind: textAt(each, "responseKind", "kind") ?? "",
        plural: textAt(each, "resource") ?? "",
        namespaced: textAt(each, "scope") === "Namespaced",
        verbs: texts(each, "verbs"),
        subresources: listAt(each, "subresources").map((sub) => textAt(sub, "subresource") ?? ""),
        aliases: [textAt(each, "singularResource") ?? "", ...texts(each, "shortNames")],
      }));
      const subresources = listAt(version, "resources").flatMap((each) =>
        listAt(each, "subresources").map((sub) => ({
          apiVersion,
          kind: textAt(sub, "responseKind", "kind") ?? "",
          plural: `${textAt(each, "resource")}/${textAt(sub, "subresource")}`,
          namespaced: textAt(each, "scope") === "Namespaced",
        })),
      );
      return { apiVersion, resources, subresources };
    });
  });
}

/** For gateways that answer with the plain list of groups. */
function oneByOne(client: Client, answer: Json): Promise<Served[]> {
  const grouped = listAt(answer, "groups").flatMap((group) =>
    listAt(group, "versions").map((version) => textAt(version, "groupVersion") ?? ""),
  );
  return Promise.all(
    [...texts(answer, "versions"), ...grouped].map(async (apiVersion) => {
      const resources = await discoverVersion(client, apiVersion);
      return { apiVersion, resources: resources instanceof ApiError ? undefined : resources };
    }),
  );
}
