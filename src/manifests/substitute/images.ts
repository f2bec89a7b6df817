import { inputError } from "../../core/errors.js";
import type { KubeObject } from "../../core/objects/object.js";
import type { FieldPath } from "../../core/objects/secrecy.js";
import { replaceLeaves } from "../leaves.js";

export interface ImageRule {
  /** As it was given. */
  readonly text: string;
  /** The repository whose images are replaced, in its full spelling. */
  readonly repository: string;
  readonly image: string;
}

const HOST = String.raw`(?:(?:[A-Za-z\d.-]+|\[[\da-fA-F:]+\])(?::\d+)?/)?`;
const NAME = String.raw`[a-z\d][a-z\d._-]*`;
const REPOSITORY = `${HOST}${NAME}(?:/${NAME})*`;
const TAG = String.raw`:\w[\w.-]{0,127}`;
const DIGEST = String.raw`@[a-z\d+._-]+:[\da-fA-F]{32,}`;
const RULE = new RegExp(`^(?:(${REPOSITORY})=)?(${REPOSITORY}(?:${TAG}(?:${DIGEST})?|${DIGEST}))$`);
const CONTAINER_LISTS = ["containers", "initContainers", "ephemeralContainers"];

/** `docker.io/library/nginx` for `nginx:1.27`, as a container runtime reads it. */
export function repositoryOf(image: string): string {
  const name = image.replace(/@.*/s, "").replace(/:[^/:]*$/, "");
  const [first = "", ...rest] = name.split("/");
  const hasHost = rest.length > 0 && /[.:A-Z]|^localhost$/.test(first);
  const host = hasHost ? first.toLowerCase().replace(/^index\.docker\.io$/, "docker.io") : "docker.io";
  const path = hasHost ? rest.join("/") : name;
  return `${host}/${host === "docker.io" && !path.includes("/") ? "library/" : ""}${path}`;
}

export function parseImageRule(text: string): ImageRule {
  const [, old, image] = RULE.exec(text) ?? [];
  if (!image) throw inputError(`"${text}" sets no image. Write REPO:TAG, REPO@DIGEST or OLD=NEW:TAG.`);
  return { text, repository: repositoryOf(old ?? image), image };
}

export function parseImageRules(texts: readonly string[]): ImageRule[] {
  const rules = new Map<string, ImageRule>();
  for (const rule of texts.map(parseImageRule)) {
    const other = rules.get(rule.repository) ?? rule;
    if (other.image !== rule.image)
      throw inputError(`${other.text} and ${rule.text} set the same repository's image; give one`);
    rules.set(rule.repository, rule);
  }
  return [...rules.values()];
}

/** A container's image or an image volume. Custom kinds embed pod specs at any depth, so the kind is not asked. */
function isImage(path: FieldPath): boolean {
  if (path.at(-1) === "reference") return path.at(-2) === "image" && path.at(-4) === "volumes";
  return path.at(-1) === "image" && CONTAINER_LISTS.includes(String(path.at(-3)));
}

export function withImages(
  object: KubeObject,
  rules: readonly ImageRule[],
  onUse: (rule: ImageRule) => void,
): KubeObject {
  return replaceLeaves(object, (leaf, path) => {
    if (typeof leaf !== "string" || !isImage(path)) return leaf;
    const repository = repositoryOf(leaf);
    const rule = rules.find((each) => each.repository === repository);
    if (rule) onUse(rule);
    return rule?.image ?? leaf;
  });
}

export function unmatchedImage(text: string): string {
  return `the image ${text} matches nothing: no container in the manifests uses ${parseImageRule(text).repository}`;
}
