// Draws the README's picture from the real command's output: npm run build && node --import tsx tools/picture.ts
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type PlaneInfo, startControlPlane } from "./control-plane/start.js";
import { main } from "./main.js";
import { BUILT_COMMAND, fromRoot } from "./paths.js";
import { PLANE_PACKAGES, programsFolder } from "./programs/folder.js";
import { start, succeed } from "./run.js";

const CLAIM = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name: "uploads", namespace: "shop" },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
};

/** The plan of "Edit and prune" in docs/getting-started.md. A test holds the picture to that page. */
async function transcript(plane: PlaneInfo, programs: string): Promise<string> {
  const cwd = join(plane.directory, "picture");
  const file = (name: string): string => join(cwd, "shop", name);
  const edit = (name: string, before: string, after: string): void =>
    writeFileSync(file(name), readFileSync(file(name), "utf8").replace(before, after));
  const options = { cwd, env: { HOME: cwd, KUBECONFIG: plane.kubeconfig, FORCE_COLOR: "1" } };
  const flags = ["-f", "shop", "--stack", "shop/web"];

  cpSync(fromRoot("examples/shop"), file(""), { recursive: true });
  writeFileSync(file("uploads.json"), JSON.stringify(CLAIM));
  await succeed(process.execPath, [BUILT_COMMAND, "set", ...flags, "--yes"], options);

  edit("web.yaml", "nginx:1.27", "nginx:1.28");
  edit("config.yaml", "example-only", "example-rotated");
  for (const name of ["cache.yaml", "uploads.json"]) rmSync(file(name));
  await succeed(join(programs, "kubectl"), "-n shop set env deployment/web DEBUG=1".split(" "), options);

  const { code, stdout, stderr } = await start(process.execPath, [BUILT_COMMAND, "plan", ...flags], options)
    .done;
  if (code !== 3) throw new Error(`The plan was not blocked:\n${stdout}${stderr}`);
  return `$ trueup plan ${flags.join(" ")}\n${stdout}${stderr}`.trimEnd();
}

/** By ANSI code. The command never nests them, so any other code ends the style. */
const STYLES: Readonly<Record<string, string>> = {
  1: 'font-weight="bold"',
  31: 'fill="#ff7b72"',
  32: 'fill="#56d364"',
  33: 'fill="#e3b341"',
  35: 'fill="#d2a8ff"',
  36: 'fill="#56d4dd"',
};
const CELL = { width: 8.5, height: 20 };
const MARGIN = 16;

function spans(line: string): string {
  const escaped = line.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const [first, ...rest] = escaped.split("\x1b[");
  const styled = rest.map((part) => {
    const [, code = "", text = ""] = /^(\d+)m(.*)/.exec(part) ?? [];
    return STYLES[code] ? `<tspan ${STYLES[code]}>${text}</tspan>` : text;
  });
  return [first, ...styled].join("");
}

function svg(text: string): string {
  const lines = text.split("\n");
  const columns = Math.max(...lines.map((line) => stripVTControlCharacters(line).length));
  const [width, height] = [Math.ceil(columns * CELL.width), lines.length * CELL.height].map(
    (size) => size + 2 * MARGIN,
  );
  const rows = lines.map(
    (line, row) =>
      `<text x="${MARGIN}" y="${MARGIN + 15 + row * CELL.height}" xml:space="preserve">${spans(line)}</text>`,
  );
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<title>A plan, as trueup prints it</title>
<rect width="${width}" height="${height}" rx="8" fill="#0d1117"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#e6edf3">
${rows.join("\n")}
</g>
</svg>
`;
}

await main(async () => {
  const programs = await programsFolder(PLANE_PACKAGES);
  const plane = await startControlPlane({ programs });
  try {
    writeFileSync(fromRoot("docs/plan.svg"), svg(await transcript(plane, programs)));
  } finally {
    await plane.stop();
  }
});
