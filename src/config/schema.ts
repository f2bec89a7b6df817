// One source for the config's types, its messages and its JSON Schema.
import { z } from "zod";
import { messageOf } from "../core/errors.js";
import { checkRuleName } from "../core/fields/field-rules.js";
import { parseAllowance } from "../core/guards/allow.js";
import type { JsonObject } from "../core/objects/json.js";
import { parseStack } from "../core/objects/marks.js";
import { checkPath } from "../core/objects/pattern.js";
import { parseSelector } from "../core/objects/selector.js";
import { EFFECT_TYPES } from "../core/plan/plan.js";
import { parseWaitFor } from "../core/rules/readiness/wait-for.js";
import { parseImageRule } from "../manifests/substitute/images.js";
import { namesIn, VARIABLE_NAME } from "../manifests/substitute/references.js";
import { parseDuration } from "./duration.js";

export const CONFIG_VERSION = 1;

const text = z.string().min(1, "must not be empty");

/** Text that the parser of the same flag accepts. */
export function checkedBy(parse: (value: string) => unknown): z.ZodString {
  return z.string().superRefine((value, context) => {
    try {
      parse(value);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
  });
}

/** What a variable will hold is not known yet, so the check is made with a value that fits any name. */
const withSomeValues = (value: string): string => value.replace(/\$\{[A-Za-z_]\w*\}/g, "0");

const duration = z
  .preprocess((value) => (typeof value === "number" ? String(value) : value), checkedBy(parseDuration))
  .transform(parseDuration);
const recursive = z.boolean().optional().describe("Whether subfolders are read.");

/** Each kind of source is told by its first key. A git source has a `path` too, so it comes before that. */
export const SOURCES = {
  git: z.strictObject({
    git: text.describe("A repository."),
    ref: text.optional().describe("A branch, a tag or a commit."),
    path: text.optional().describe("A file or folder in it."),
    recursive,
  }),
  path: z.strictObject({ path: text.describe("A file or folder."), recursive }),
  url: z.strictObject({ url: text.describe("An https URL.") }),
  kustomize: z.strictObject({ kustomize: text.describe("A folder with a kustomization.") }),
  helm: z.strictObject({
    helm: text.describe("A chart: a folder, an archive, an oci:// address, or a name in repo."),
    release: text.describe("The release name that the templates see."),
    namespace: text.optional().describe("The release namespace; the target's unless given."),
    version: text.optional().describe("The chart's version."),
    repo: text.optional().describe("A chart repository's URL."),
    values: z.array(text).optional().describe("Values files; later ones win."),
    set: (z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>)
      .optional()
      .describe("Inline values, nested as in a values file."),
    hooks: z
      .enum(["run", "refuse", "skip", "include"])
      .optional()
      .describe("What to do with hooks other than tests; run unless given. include runs them too."),
  }),
  exec: z.strictObject({
    exec: z
      .array(z.string())
      .refine(([program]) => Boolean(program), "it must start with a program")
      .describe("A program that prints manifests, and its arguments. It needs --enable-exec."),
  }),
};

const variables = z.record(
  z.string().regex(VARIABLE_NAME),
  z.strictObject({
    default: z
      .union([z.string(), z.number(), z.boolean()])
      .optional()
      .describe("Its type is the variable's. Without one, the variable is required."),
    sensitive: z.boolean().optional().describe("The value is hidden wherever it lands."),
  }),
);

const ruleName = checkedBy(checkRuleName).min(1, "must not be empty");
const fieldRules = z.array(
  z.strictObject({
    path: checkedBy(checkPath).describe("A path as plans print it. * matches any text in a key or item."),
    kind: ruleName.optional().describe("As in --allow: Deployment, deploy or Deployment.apps."),
    namespace: ruleName.optional(),
    name: ruleName.optional(),
  }),
);

export const readinessRules = z
  .array(
    z
      .strictObject({
        kind: text.describe("As in --allow: Widget, widgets or Widget.example.com."),
        ready: checkedBy(parseWaitFor)
          .optional()
          .describe("As kubectl wait --for: jsonpath={.status.phase}=Running."),
        failed: checkedBy(parseWaitFor).optional().describe("As kubectl wait --for: condition=Broken."),
      })
      .refine(({ ready, failed }) => ready !== undefined || failed !== undefined, "it needs ready or failed"),
  )
  .refine(
    (rules) => new Set(rules.map(({ kind }) => kind.toLowerCase())).size === rules.length,
    "it has two rules for one kind",
  );

const settings = z
  .strictObject({
    stack: checkedBy((value) => parseStack(withSomeValues(value), "default")).describe(
      "The stack, as [NAMESPACE/]NAME.",
    ),
    sources: z
      .array(
        z.union([
          text
            .refine((value) => value !== "-", "standard input is for -f only")
            .describe("Whatever -f takes."),
          ...Object.values(SOURCES),
        ]),
      )
      .min(1, "must name at least one source")
      .describe("Where the manifests come from. Paths are relative to this file."),
    variables: variables.describe("Names that are replaced where they stand in braces after a $."),
    images: z
      .array(checkedBy((value) => namesIn(value).length > 0 || parseImageRule(value)))
      .describe("As --image: REPO:TAG, REPO@DIGEST or OLD=NEW:TAG."),
    recursive: z.boolean().describe("Whether subfolders are read."),
    mode: z.enum(["set", "merge"]).describe("The stack's last mode unless given, then set."),
    namespace: text.describe("As -n: where objects go. One that names another namespace is an error."),
    createNamespace: z.boolean().describe("Create the default namespace if it is missing, as a member."),
    selector: checkedBy(parseSelector).describe("As -l: narrows the input and the prune."),
    kubeconfig: text.describe("A kubeconfig, relative to this file."),
    context: text.describe("The kubeconfig's context; the current one unless given."),
    cluster: text.describe("The UID of the kube-system namespace. Any other cluster is refused."),
    wave: z.int().describe("Targets run wave by wave, the lowest first. 0 unless given."),
    prune: z.boolean().describe("false leaves members that the sources lack."),
    allow: z
      .array(checkedBy(parseAllowance))
      .describe("Guards to lift: GUARD or GUARD=KIND[.GROUP]/[NAMESPACE/]NAME."),
    maxDeletes: z.int().min(0).describe("The most objects to prune. It replaces the mass-delete limit."),
    failOn: z.array(z.enum(EFFECT_TYPES)).describe("Types of effect that stop the run before any write."),
    restartStale: z.boolean().describe("Restart the workloads that would keep running with old config."),
    forceConflicts: z.boolean().describe("merge takes the fields that other managers own."),
    exact: z.boolean().describe("set also removes the fields of unknown managers."),
    wait: z.boolean().describe("Wait until every member is ready, and prune only then."),
    rollbackOnFailure: z.boolean().describe("Wait, and put back what a run changed if it fails."),
    timeout: duration.describe("The limit on each wait, such as 90s or 5m."),
    readiness: readinessRules.describe("When objects of a kind are ready, and when they have failed."),
    lockTimeout: duration.describe("How long to wait for another run of the stack."),
    concurrency: z.int().min(1).describe("The most requests in flight."),
    ignore: fieldRules.describe("Fields that are written on creation and left alone from then on."),
    mask: fieldRules.describe("Fields that are hidden like a Secret's values."),
    managers: z
      .strictObject({
        people: z.array(text).describe("Managers whose fields set removes."),
        controllers: z.array(text).describe("Managers whose fields set keeps."),
      })
      .partial()
      .describe("More field manager names. * matches any text."),
  })
  .partial()
  .meta({ id: "settings" });

// JavaScript would move a key of digits alone to the front, and the order of targets matters.
const targetName = z.string().regex(/^(?!\d+$)[A-Za-z\d][\w.-]*$/);

export const configSchema = z
  .strictObject({
    version: z.literal(CONFIG_VERSION).describe("The version of this format."),
    parallel: z.int().min(1).optional().describe("The most targets at a time; 4 unless given."),
    defaults: settings.optional().describe("Settings for every target that does not state its own."),
    targets: z.record(targetName, settings).describe("Each target is one stack on one cluster."),
  })
  .meta({ title: "trueup.yaml" });

export function jsonSchemaText(): string {
  return `${JSON.stringify(z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }), undefined, 2)}\n`;
}
