// Deliberate faults in a copy of the build, one for each assertion, to show that the check can fail.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";

/** The folder to patch, a text in it, and what replaces that. */
const BREAKS = {
  // Orphans go to init.
  1: ["native/system", "PR_SET_CHILD_SUBREAPER, 1", "PR_SET_CHILD_SUBREAPER, 0"],
  // A cancel ends all of the user's sessions.
  2: ["dist/lib", "(strpos(application_name, $1) > 0 or", "(usename = user and pid <> pg_backend_pid() or $1 = '' or"],
  // A killed keeper passes for a timeout.
  3: ["dist/lib", '? "asked" : "lost"', '? "asked" : "timeout"'],
  // A large chunk of output loses its first byte.
  4: ["dist/lib", "this.#sink.push(bytes, type", "this.#sink.push(bytes.subarray(bytes.length > 4000 ? 1 : 0), type"],
  // A deleted file is listed as modified.
  5: ["dist/lib", '? "modified" : "deleted"', '? "modified" : "modified"'],
};

/** The build removes spaces, and breaks lines where it likes. */
function withAnySpacing(text) {
  const tokens = text.match(/\w+|\S/g).map((token) => token.replace(/\W/, "\\$&"));
  return new RegExp(tokens.join("\\s*"), "g");
}

export function brokenBuild(assertion, root, copy) {
  if (!Object.hasOwn(BREAKS, assertion)) throw new Error(`--break takes ${Object.keys(BREAKS).join(", ")}.`);
  const [folder, before, after] = BREAKS[assertion];
  for (const part of ["package.json", "dist/lib", "dist/native", "native", "scripts"]) {
    cpSync(`${root}/${part}`, `${copy}/${part}`, { recursive: true });
  }
  symlinkSync(`${root}/node_modules`, `${copy}/node_modules`);
  const files = readdirSync(`${copy}/${folder}`).filter((name) => /\.(js|c)$/.test(name));
  const patched = files.filter((name) => {
    const source = readFileSync(`${copy}/${folder}/${name}`, "utf8");
    const broken = source.replace(withAnySpacing(before), () => after);
    writeFileSync(`${copy}/${folder}/${name}`, broken);
    return broken !== source;
  });
  if (patched.length === 0)
    throw new Error(`Break ${assertion} no longer fits the code: ${before} is not in ${folder}.`);
  if (folder.startsWith("native")) execFileSync(process.execPath, [`${copy}/scripts/build-keeper.js`, "--strict"]);
  return copy;
}
