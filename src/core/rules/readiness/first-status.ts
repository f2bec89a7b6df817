import { dig, entries, type Json, listAt, own, textAt } from "../../objects/json.js";
import type { KubeObject } from "../../objects/object.js";

const PROGRESS_FIELDS = ["conditions", "phase"];
const PROGRESS_COLUMN = /^\.status\b.*\b(conditions|phase)\b/;

/** Whether a controller has written a status. One that comes from the CRD's defaults has no field manager. */
export function hasWrittenStatus({ status, metadata: { managedFields = [] } }: KubeObject): boolean {
  const managed = managedFields.some(({ fieldsV1 }) => own(fieldsV1, "f:status") !== undefined);
  return entries(status).length > 0 && (managed || managedFields.length === 0);
}

/** At any depth: an HTTPRoute has its conditions in `status.parents[]`. */
function declaresProgress(schema: Json | undefined): boolean {
  return (
    schema !== undefined &&
    (declaresProgress(own(schema, "items")) ||
      entries(own(schema, "properties")).some(
        ([name, field]) => PROGRESS_FIELDS.includes(name) || declaresProgress(field),
      ))
  );
}

/** Whether the CRD's schema or printer columns speak of conditions or a phase in the status of this version. */
export function promisesStatus(crd: KubeObject, apiVersion: string): boolean {
  const name = apiVersion.split("/").at(-1);
  const version = listAt(crd, "spec", "versions").find((each) => textAt(each, "name") === name);
  return (
    declaresProgress(dig(version, "schema", "openAPIV3Schema", "properties", "status")) ||
    listAt(version, "additionalPrinterColumns").some((column) =>
      PROGRESS_COLUMN.test(textAt(column, "jsonPath") ?? ""),
    )
  );
}
