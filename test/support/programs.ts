import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const CACHE = `${ROOT}node_modules/.cache/hawser`;
export const ESCAPE = `${CACHE}/escape`;

/** Builds the keeper as old kernels need it, and the program that gets away in ways that a shell cannot. */
export default function setup() {
  const oldKernel = ["--strict", "--out", `${CACHE}/hawser-keeper`, "--", "-DWITHOUT_NEW_KERNEL_FEATURES"];
  execFileSync(process.execPath, [`${ROOT}scripts/build-keeper.js`, ...oldKernel], { stdio: "inherit" });
  execFileSync("cc", ["-pthread", `${ROOT}test/support/escape.c`, "-o", ESCAPE], { stdio: "inherit" });
}
