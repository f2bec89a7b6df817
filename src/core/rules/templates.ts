import { type KubeObject, kindOf } from "../objects/object.js";
import type { Pattern } from "../objects/pattern.js";

type Inherit = (ofController: Pattern) => Pattern[];

function fromTemplate(...template: string[]): Inherit {
  return (pattern) => {
    if (!pattern.slice(0, template.length).every((step, index) => step === template[index])) return [];
    return [pattern.length > template.length ? pattern.slice(template.length) : ["spec"]];
  };
}

/** Kinds that get a controller's fields without its annotations. A ReplicaSet gets those too. */
const MADE_FROM_TEMPLATES: ReadonlyMap<string, Inherit> = new Map([
  ["Pod", fromTemplate("spec", "template")],
  ["Job.batch", fromTemplate("spec", "jobTemplate")],
  ["ControllerRevision.apps", () => [["data"]]],
]);

/** Where a field of the object's controller stands in the object, if its kind is made from a template. */
export function inheritanceOf(object: KubeObject): Inherit | undefined {
  return MADE_FROM_TEMPLATES.get(kindOf(object));
}
