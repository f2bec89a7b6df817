// Renderers print the values and whole objects that they stumble on, in more forms than can be
// masked. So nothing of their message is shown but phrases that are known to hold no value.

const FILE = String.raw`[\w./@+~-]+`;

const SAFE_PHRASES = new RegExp(
  [
    // Places
    String.raw`(?<=^Error: |error (?:at \(|on )|template: |in File: )${FILE}\.(?:ya?ml|tpl|txt|json)(?::\d+)*`,
    String.raw`(?<=executing "${FILE}" at )<[\w$. ]+>`,
    String.raw`yaml: line \d+`,
    String.raw`(?<=- )at '/[\w./-]*'(?=: )`,
    // Files, charts and the network
    `(?:open|lstat|stat) ${FILE}: (?:no such file or directory|permission denied)`,
    `(?:path|repo|chart) "?${FILE}"? (?:version "${FILE}" )?not found`,
    "unable to find one of 'kustomization.yaml', 'kustomization.yml' or 'Kustomization'",
    `file '${FILE}' is not in or below '${FILE}'`,
    "Chart.yaml file is missing|non-absolute URLs should be in form of repo_name/path_to_chart",
    String.raw`run 'helm dependency build'|missing in charts/ directory: [\w, -]+`,
    "invalid release name|chart requires kubeVersion|must specify --enable-helm|cycle detected",
    "no such host|connection refused|i/o timeout|certificate signed by unknown authority",
    "401 Unauthorized|403 Forbidden|404 Not Found|is not a valid chart repository",
    // Templates
    String.raw`(?:function|no template) "[\w.-]+"(?: not defined)?|nil pointer evaluating [\w*{} .]+`,
    String.raw`wrong type for value; expected [\w{} ]+; got [\w{} ]+|error calling \w+`,
    String.raw`values don't meet the specifications of the schema|missing propert(?:y|ies) '[\w-]+'`,
    // YAML and resources
    "mapping values are not allowed in this context|could not find expected ':'",
    "did not find expected (?:key|node content|'.' indicator|',' or '.')",
    "found character that cannot start any token|found unexpected end of stream",
    String.raw`(?<=invalid Kustomization: json: )unknown field "\w+"`,
    String.raw`(?:failed to find unique target for patch|already registered id:) [\w.\[\]/-]+`,
    "missing metadata.name|missing kind|invalid literal source|illegal base64 data",
    "(?:add|remove|replace) operation does not apply",
  ].join("|"),
  "gm",
);

/** Why a renderer failed, as far as that is safe to say, and the command that shows the rest. */
export function diagnosis(stderr: string, command: string, detail?: string): string {
  const phrases = [...new Set(stderr.match(SAFE_PHRASES)), ...(detail ? [detail] : [])];
  const known = phrases.length > 0 ? `: ${phrases.slice(0, 8).join(": ")}` : "";
  return `${known}. Its full message may hold Secret values; to see it, run \`${command}\``;
}
