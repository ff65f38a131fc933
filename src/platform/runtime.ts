// The only file that asks which JavaScript runtime this is.
import { accessSync, constants, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";

export type RuntimeName = "node" | "bun" | "deno";

/** A program that runs JavaScript, with the flags that keep it from reading the user's configuration. */
export interface Interpreter {
  /** It is this process's own runtime. One from PATH may be anything, and Electron can be built to ignore the request. */
  isCertain: boolean;
  /** The arguments that run a file. */
  run(file: string): [string, ...string[]];
  /** The arguments that run a piece of code. */
  evaluate(code: string): [string, ...string[]];
}

type MemfdCreate = (name: Buffer, flags: number) => number;

interface ForeignCalls<Opened> {
  dlopen(library: string, symbols: object): Opened & { symbols: { memfd_create: MemfdCreate } };
}

interface PlugAndPlay {
  findPnpApi?(file: string): { resolveRequest(name: string, from: string): string } | null;
}

const globals = globalThis as {
  Bun?: { main: string; semver: { satisfies(version: string, range: string): boolean } };
  Deno?: ForeignCalls<object> & { build: { standalone?: boolean } };
};

const BUN_FLAGS = ["--config=/dev/null", "--no-env-file", "--no-install"];
const DENO_FLAGS = ["--no-config", "--no-lock", "--node-modules-dir=manual", "--quiet"];
const FLAGS: Record<RuntimeName, { run: string[]; evaluate: string[] }> = {
  node: { run: [], evaluate: ["-e"] },
  bun: { run: BUN_FLAGS, evaluate: [...BUN_FLAGS, "-e"] },
  deno: { run: ["run", "-A", ...DENO_FLAGS], evaluate: ["eval", ...DENO_FLAGS] },
};
/** A service starts without PATH. */
const USUAL_FOLDERS = ["/usr/local/bin", "/usr/bin", "/opt/homebrew/bin"];

/** These make Electron and a compiled Bun application act as the plain runtime. No user's command may inherit them. */
export const ACT_AS_RUNTIME = { ELECTRON_RUN_AS_NODE: "1", BUN_BE_BUN: "1" };

/** The changes to an environment that an interpreter needs. The user's preloads and debuggers are not meant for it. */
export const INTERPRETER_ENV = {
  ...ACT_AS_RUNTIME,
  NODE_OPTIONS: undefined,
  BUN_OPTIONS: undefined,
  BUN_INSPECT: undefined,
  BUN_INSPECT_PRELOAD: undefined,
  DENO_V8_FLAGS: undefined,
  DENO_COVERAGE_DIR: undefined,
};

export function runtimeName(): RuntimeName {
  return globals.Bun ? "bun" : globals.Deno ? "deno" : "node";
}

/** The runtime's name and version, such as `bun-1.5.0`. */
export function runtimeVersion(): string {
  return `${runtimeName()}-${process.versions[runtimeName()]}`;
}

/**
 * Finds the program that `HAWSER_RUNTIME` names, or else this process's own executable, or else a runtime on PATH.
 * The own executable is passed over if it would start the user's application again, or has been removed.
 */
export function findInterpreter(): Interpreter | undefined {
  const { HAWSER_RUNTIME: given, PATH = "" } = process.env;
  const names = Object.keys(FLAGS) as RuntimeName[];
  if (given) return interpreter(names.find((name) => basename(given).startsWith(name)) ?? "node", resolve(given));
  if (canRunOtherCode() && isProgram(process.execPath)) return interpreter(runtimeName(), process.execPath);
  const folders = [...PATH.split(":").filter((folder) => folder.startsWith("/")), ...USUAL_FOLDERS];
  for (const name of names) {
    const path = folders.map((folder) => join(folder, name)).find(isProgram);
    if (path) return interpreter(name, path);
  }
  return undefined;
}

/** The executable that holds the user's application, if that was compiled into one. */
export function applicationExecutable(): string | undefined {
  return globals.Bun?.main.startsWith("/$bunfs/") || !canRunOtherCode() ? process.execPath : undefined;
}

/** Returns the C library's `memfd_create`, on a runtime that can call C. Throws if `library` cannot be opened. */
export function foreignMemfdCreate(library: string): MemfdCreate | undefined {
  if (globals.Deno) {
    const memfd_create = { parameters: ["buffer", "u32"], result: "i32" };
    return globals.Deno.dlopen(library, { memfd_create }).symbols.memfd_create;
  }
  const ffi = globals.Bun && builtIn<ForeignCalls<object>>("bun:ffi");
  return ffi?.dlopen(library, { memfd_create: { args: ["ptr", "u32"], returns: "i32" } }).symbols.memfd_create;
}

/** Whether a RegExp that backtracks too much reports "no match". Bun's engine does that, and cannot be interrupted. */
export function regExpMayGiveUp(): boolean {
  return runtimeName() === "bun";
}

/** Whether `terminate` ends a busy thread at once. Deno lets the thread run on, and Bun also stays alive until it ends. */
export function canEndBusyThread(): boolean {
  return runtimeName() === "node";
}

/** Sets a flag of V8's on Node. Bun has no V8, and Deno takes flags only as it starts. */
export function setV8Flag(flag: string): void {
  if (runtimeName() === "node") builtIn<typeof import("node:v8")>("node:v8")?.setFlagsFromString(flag);
}

function canRunOtherCode(): boolean {
  const { Bun, Deno } = globals;
  // Earlier versions of Bun ignore BUN_BE_BUN.
  if (Bun) return !Bun.main.startsWith("/$bunfs/") || Bun.semver.satisfies(process.versions.bun ?? "", ">=1.2.16");
  if (Deno) return !Deno.build.standalone;
  return !("pkg" in process) && !builtIn<{ isSea(): boolean }>("node:sea")?.isSea();
}

/** Unlike an import, this is hidden from bundlers, and gives `undefined` for a module that the runtime lacks. */
function builtIn<Module>(name: string): Module | undefined {
  return process.getBuiltinModule?.(name) as Module | undefined;
}

function interpreter(name: RuntimeName, path: string): Interpreter {
  return {
    isCertain: path === process.execPath && canRunOtherCode() && !process.versions.electron,
    run: (file) => [path, ...FLAGS[name].run, ...(name === "node" ? plugAndPlayFlags(file) : []), file],
    evaluate: (code) => [path, ...FLAGS[name].evaluate, code],
  };
}

/** Yarn's Plug'n'Play has no node_modules. Its resolver comes through NODE_OPTIONS, which hawser's programs do not get. */
function plugAndPlayFlags(file: string): string[] {
  const resolver = builtIn<PlugAndPlay>("node:module")?.findPnpApi?.(file)?.resolveRequest("pnpapi", file);
  return resolver ? ["--require", resolver] : [];
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
