import type { FieldPath } from "../objects/secrecy.js";

/** Maps and lists in which the API takes only text, in any kind and at any depth. */
const TEXT_PARENTS = ["labels", "annotations", "matchLabels", "selector", "nodeSelector", "args", "command"];
const TEXT_FIELDS = ["name", "namespace", "image"];
/** Lists whose items have text under `value` or `values`. */
const TEXT_ITEMS = ["env", "httpHeaders", "tolerations", "sysctls", "matchExpressions"];
const TEXT_CONTENT: Readonly<Record<string, readonly string[]>> = {
  ConfigMap: ["data", "binaryData"],
  Secret: ["data", "stringData"],
  StorageClass: ["parameters"],
};

/** Whether the API would refuse a number or a boolean here. Parsing has lost the quotes that would tell. */
export function takesOnlyText(kind: string, path: FieldPath): boolean {
  const [last, parent, above, further] = path.slice(-4).map(String).reverse();
  const isItemValue =
    (last === "value" && TEXT_ITEMS.includes(above ?? "")) ||
    (parent === "values" && TEXT_ITEMS.includes(further ?? ""));
  return (
    TEXT_FIELDS.includes(last ?? "") ||
    TEXT_PARENTS.includes(parent ?? "") ||
    isItemValue ||
    (Object.hasOwn(TEXT_CONTENT, kind) && TEXT_CONTENT[kind]?.includes(String(path[0])) === true)
  );
}
