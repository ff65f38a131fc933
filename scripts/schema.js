// Writes pipeline.schema.json from the source. A test fails when the two differ.
import { rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

// The source finds the files of the package from its own place, so the bundle goes beside the built library.
const bundle = new URL("../dist/lib/schema.mjs", import.meta.url);
await build({
  entryPoints: ["src/pipelines/definition/schema.ts"],
  outfile: bundle.pathname,
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  supported: { "import-attributes": true },
  packages: "external",
});
writeFileSync("pipeline.schema.json", `${JSON.stringify((await import(bundle)).jsonSchema(), undefined, 2)}\n`);
rmSync(bundle);
