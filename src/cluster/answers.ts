// A gateway can answer 200 with anything. These functions recognise the API server's own answer to each verb.
import { dig, isList, isObject, type Json, own, textAt } from "../core/objects/json.js";

export function isObjectAnswer(answer: Json): boolean {
  return textAt(answer, "metadata", "name") !== undefined;
}

/** A review has no name. */
export function isWriteAnswer(answer: Json, sent: Json): boolean {
  return isObjectAnswer(sent) ? isObjectAnswer(answer) : textAt(answer, "kind") !== undefined;
}

/** An aggregated API may leave out `items` when there are none, and a CRD may call its list anything. */
export function isListAnswer(answer: Json): boolean {
  const kind = textAt(answer, "kind");
  return kind !== undefined && (kind.endsWith("List") || isList(own(answer, "items")));
}

/** Some kinds answer a delete with the object, and the others with a Status. */
export function isDeleteAnswer(answer: Json): boolean {
  return (
    isObjectAnswer(answer) || (textAt(answer, "kind") === "Status" && textAt(answer, "status") === "Success")
  );
}

export function isWatchAnswer(line: Json): boolean {
  return textAt(line, "type") !== undefined && isObject(dig(line, "object", "metadata"));
}

/** What `/api` and `/apis` answer, aggregated or plain. */
export function isDiscoveryAnswer(answer: Json): boolean {
  return (
    textAt(answer, "kind") === "APIGroupDiscoveryList" ||
    isList(own(answer, "versions")) ||
    isList(own(answer, "groups"))
  );
}

export function isResourceListAnswer(answer: Json): boolean {
  return textAt(answer, "kind") === "APIResourceList" || isList(own(answer, "resources"));
}
