// The stage between a command's plan and its back end: the limits, the sandbox, and the user's own wrapper.
import { onAbort, TIMED_OUT, within } from "../core/async.js";
import * as is from "../core/rules.js";
import { checked, systemText } from "../core/validate.js";
import { systemName } from "../platform/system.js";
import type { Backend, TreeRequest } from "../process/backend.js";
import { selfContained } from "../process/program.js";
import type { Stay } from "../sandbox/handle.js";
import { sandboxUnavailable } from "../sandbox/policy.js";
import type { Wrap } from "../sandbox/types.js";
import type { CommandPlan } from "./plan.js";

const WRAP_LIMIT_MS = 30_000;
const ARGV = is.rule(
  "an array of a program and its arguments",
  (value) => is.listOf(is.string).accepts(value) && Boolean((value as string[])[0]),
);

/** Adds the sandbox and its variables to the plan. Resolves to the command's stay in the sandbox, if it has one. */
export async function enterSandbox({ tree, confinement }: CommandPlan, backend: Backend): Promise<Stay | undefined> {
  if (tree.limits && (backend.strength !== "keeper" || systemName() !== "linux"))
    throw sandboxUnavailable(
      "its limits need the keeper back end, on Linux",
      "Run `hawser doctor`, or remove the limits.",
    );
  const stay = await confinement?.sandbox?.enter(backend, tree.env, confinement.ownersEnv);
  if (stay) Object.assign(tree, { env: stay.env, sandbox: stay.request });
  return stay;
}

/** Resolves to the request that the back end gets. If `stopped` aborts meanwhile, the request must not be launched. */
export async function wrapRequest(
  { tree, confinement }: CommandPlan,
  stay: Stay | undefined,
  stopped: AbortSignal,
): Promise<TreeRequest> {
  if (!confinement) return tree;
  const wraps = stay?.wrap ? [...confinement.wraps, stay.wrap] : confinement.wraps;
  const request = selfContained(tree, confinement.originals, confinement.ownersEnv.PATH);
  const limitMs = Math.min(tree.timeoutMs, WRAP_LIMIT_MS);
  let cancel = () => {};
  const stop = new Promise<undefined>((resolve) => {
    cancel = onAbort(stopped, () => resolve(undefined));
  });
  const argv = await within(limitMs, Promise.race([applyAll(wraps, request.argv), stop])).finally(cancel);
  if (argv === TIMED_OUT)
    throw sandboxUnavailable(`its wrap function did not return within ${limitMs} ms`, "Make that function faster.");
  return { ...request, argv: argv ?? request.argv, isWrapped: true };
}

async function applyAll(wraps: readonly Wrap[], inner: TreeRequest["argv"]): Promise<TreeRequest["argv"]> {
  let argv = inner;
  for (const wrap of wraps) {
    const words = checked("The result of wrap", await wrap([...argv]), ARGV);
    argv = words.map((word) => systemText("The result of wrap", word)) as [string, ...string[]];
  }
  return argv;
}
