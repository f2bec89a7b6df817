// Writes dist/index.d.ts: the library's exports and nothing else. It fails if one refers to an internal type.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";

/** What the types need from the platform, so that neither @types/node nor the DOM's types are a must. */
const PRELUDE = `/// <reference lib="es2022" />

declare global {
    interface AbortSignal {}
}

`;

const root = fileURLToPath(new URL("..", import.meta.url));
const output = join(root, "dist/index.d.ts");
// Inside the project, where the declarations find the dependencies that they import.
const scratch = mkdtempSync(join(root, "dist/types-"));
const entry = join(scratch, "src/index.d.ts");
const platform = join(scratch, "platform.d.ts");

try {
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.types.json", "--outDir", scratch], {
    cwd: root,
    stdio: ["ignore", 2, 2],
  });
  writeFileSync(platform, `${PRELUDE}export {};\n`);
  const compilerOptions = { module: "NodeNext", lib: ["ES2022"], types: [], skipLibCheck: true };
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(root, "package.json"),
    configObject: {
      projectFolder: root,
      mainEntryPointFilePath: entry,
      compiler: { overrideTsconfig: { compilerOptions, files: [entry, platform] } },
      dtsRollup: { enabled: true, untrimmedFilePath: output },
      newlineKind: "lf",
      messages: { extractorMessageReporting: { "ae-forgotten-export": { logLevel: "error" } } },
    },
  });
  const { succeeded } = Extractor.invoke(config, {
    // stdout belongs to `npm pack`, which prints the file's name there.
    messageCallback: (message) => {
      message.handled = ["info", "verbose"].includes(message.logLevel);
    },
  });
  if (!succeeded) throw new Error("The library's types could not be built; see above.");
  writeFileSync(output, PRELUDE + readFileSync(output, "utf8"));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
