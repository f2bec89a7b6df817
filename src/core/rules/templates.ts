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

const POD_SPECS: readonly Pattern[] = [
  ["spec"],
  ["spec", "template", "spec"],
  ["spec", "jobTemplate", "spec", "template", "spec"],
];

/** What a rule's path stands for. One that starts at `env` is about every container of a pod or a pod template. */
export function placesOf(pattern: Pattern): Pattern[] {
  if (pattern[0] !== "env") return [pattern];
  const containers = POD_SPECS.flatMap((spec) =>
    ["containers", "initContainers"].map((list) => [...spec, list, "*"]),
  );
  return [pattern, ...containers.map((container) => [...container, ...pattern])];
}
