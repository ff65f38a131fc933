// How each of hawser's JavaScript programs is started, on whichever runtime this is.
import { ACT_AS_RUNTIME, findInterpreter, INTERPRETER_ENV } from "../platform/runtime.js";
import { embedded } from "./embedded.js";
import type { Role } from "./handshake.js";
import { packageFile } from "./package.js";

export interface ProgramCommand {
  argv: [string, ...string[]];
  /** Changes to the environment. A variable that is `undefined` must not be passed on. */
  env: NodeJS.ProcessEnv;
  /** If this is false, only the handshake shows that the command runs the program. */
  isCertain: boolean;
}

/** The role follows this word, because runtimes differ in what they put before a program's own arguments. */
const BEFORE_ROLE = "hawser-program";
/** These roles travel as text in a variable, so they need no file: no package, and no folder that can be written. */
const EMBEDDED_ROLES: Role[] = ["watchdog", "service"];
const BOOT =
  'import("node:module").then(m=>Function("require",atob(process.env.HAWSER_PROGRAM))(m.createRequire("/")))';

/** Throws if the program cannot be started here. The error's message completes a sentence after a colon. */
export function programCommand(role: Role, ...args: string[]): ProgramCommand {
  const interpreter = findInterpreter();
  if (!interpreter) {
    throw new Error(
      `this executable can run only its own application, so hawser's ${role} needs node, bun or deno. ` +
        "Put one on PATH, or set HAWSER_RUNTIME to its path",
    );
  }
  const isEmbedded = EMBEDDED_ROLES.includes(role);
  const file = role === "sql-helper" ? "dist/lib/sql-helper.cjs" : "dist/lib/program.js";
  const start = isEmbedded ? interpreter.evaluate(BOOT) : interpreter.run(packageFile(file));
  return {
    argv: [...start, BEFORE_ROLE, role, ...args],
    env: { ...INTERPRETER_ENV, HAWSER_PROGRAM: isEmbedded ? embedded.program : undefined },
    isCertain: interpreter.isCertain,
  };
}

/** For the started program. Returns its role and arguments, and removes what its own children must not inherit. */
export function takeRole(): { role: Role; args: string[] } {
  for (const name of [...Object.keys(ACT_AS_RUNTIME), "HAWSER_PROGRAM"]) delete process.env[name];
  const [role, ...args] = process.argv.slice(process.argv.indexOf(BEFORE_ROLE) + 1);
  return { role: role as Role, args };
}
