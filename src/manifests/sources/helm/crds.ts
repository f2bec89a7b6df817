/** The arguments that make `helm template` print the files in a chart's `crds/` folders. */
export const CRD_ARGS: readonly string[] = ["--include-crds"];
