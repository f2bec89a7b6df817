import { textAt } from "../../core/objects/json.js";
import { recordName } from "../../core/objects/marks.js";
import { type KubeObject, kindOf } from "../../core/objects/object.js";
import { API_SERVICE, definedBy, definesKind } from "../../core/rules/kinds.js";
import { isPartOf } from "../../inventory/blobs.js";
import { contentKinds, type ImpactContext, type Listing, listAll } from "./listing.js";

/** The objects in a Namespace or of a CRD, without the stack's own record. */
export async function contentsOf(
  container: KubeObject,
  { client, discovery, stack, deleted }: ImpactContext,
): Promise<Pick<Listing, "items" | "unknown">> {
  if (definesKind(container)) {
    const [resource] = definedBy(container);
    return resource
      ? listAll(client, [resource], "")
      : { items: [], unknown: ["a kind with no served version"] };
  }
  const namespace = container.metadata.name;
  const resources = contentKinds(discovery).filter(({ namespaced }) => namespaced);
  const ours = deleted
    .filter((each) => kindOf(each) === API_SERVICE)
    .map((each) => `${textAt(each, "spec", "group")}/${textAt(each, "spec", "version")}`);
  const { items, unknown } = await listAll(client, resources, namespace);
  const isRecord = (each: KubeObject): boolean =>
    stack?.namespace === namespace &&
    (isPartOf(each, stack) || (kindOf(each) === "Secret" && each.metadata.name === recordName(stack.name)));
  return {
    items: items.filter((each) => !isRecord(each)),
    unknown: [...unknown, ...discovery.unavailable.filter((each) => !ours.includes(each))],
  };
}
