// Projects for the tests of checkpoints, and a view of their files that uses nothing of hawser's.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { run } from "../../src/entries/index.js";
import { scratchFolder } from "./outside.js";

export const GIT = "git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always";
export const COMMIT = `git init -q -b main; git add -A; ${GIT} commit -qm first`;
/** Fills a folder past the limit for an ignored one. */
export const fill = (folder) => `mkdir -p ${folder}; (cd ${folder}; touch {1..1001})`;

/** Maps each path, with one character for each byte, to its kind, its mode and its contents. */
export function treeOf(root, { times = false } = {}) {
  const tree = {};
  const visit = (path) => {
    const whole = Buffer.from(`${root}/${path}`, "latin1");
    const stat = lstatSync(whole, { throwIfNoEntry: false });
    if (!stat) return;
    const about = `${(stat.mode & 0o7777).toString(8)}${times ? ` ${stat.ino} ${stat.ctimeMs}` : ""}`;
    if (stat.isSymbolicLink()) tree[path] = `link ${readlinkSync(whole, "latin1")}`;
    if (stat.isFile()) tree[path] = `file ${about} ${createHash("sha1").update(readFileSync(whole)).digest("hex")}`;
    if (!stat.isDirectory()) return;
    tree[path] = `folder ${about}`;
    for (const name of readdirSync(whole, "latin1")) visit(path ? `${path}/${name}` : name);
  };
  visit("");
  return tree;
}

export function newProject(setup = "") {
  const cwd = `${scratchFolder()}/project`;
  mkdirSync(cwd);
  const sh = (script) => execFileSync("bash", ["-ec", script], { cwd, encoding: "utf8", stdio: "pipe" });
  sh(setup);
  return {
    cwd,
    sh,
    tree: () => treeOf(cwd),
    read: (path) => readFileSync(`${cwd}/${path}`, "utf8"),
    run: (script, options = {}) => run(script, { cwd, checkpoint: true, ...options }),
  };
}

export const listed = ({ changes }) => changes.map(({ kind, path }) => `${kind} ${path}`);
export const warned = ({ warnings }) => warnings.map(({ code, message }) => `${code}: ${message}`).join("\n");
