// The sandbox of the install or of a step, as it applies to one workspace.
import { HawserError, hasCode, messageOf } from "../../core/errors.js";
import { type Checkout, commandSandbox, policyIn } from "../../git/sandbox/checkout.js";
import { narrowed } from "../../sandbox/narrow.js";
import { realPath } from "../../sandbox/paths.js";
import { findRoots, rulesWithoutTemp } from "../../sandbox/places.js";
import { checkedPolicy, optionOf, type Policy } from "../../sandbox/policy.js";
import { findProject } from "../../sandbox/repository.js";
import type { SandboxOptions } from "../../sandbox/types.js";

/** Returns the `sandbox` option for a command. The step's `own` sandbox may only narrow the pipeline's. */
export function sandboxIn(checkout: Checkout, pipeline: SandboxOptions | undefined, own?: SandboxOptions) {
  const [outer, inner] = [pipeline, own].map((option) => {
    if (!option) return undefined;
    const policy = policyIn(checkout.tree, option);
    return checkedPolicy(commandSandbox(checkout, policy), policy.cwd, undefined);
  });
  const policy = outer && inner ? narrow(outer, inner) : (inner ?? outer);
  return policy && optionOf(policy);
}

/**
 * `workspace` opens the repository that holds the command's folder. If that is a nested repository, an earlier step may
 * have written its `.git`, so the checkout is opened by its name instead.
 */
export function sandboxAt(tree: string, cwd: string, sandbox: SandboxOptions): SandboxOptions {
  const top = realPath(tree);
  if (sandbox.extends !== "workspace" || findProject(realPath(cwd)) === top) return sandbox;
  const allowWrite = [top, ...(sandbox.filesystem?.allowWrite ?? [])];
  return { ...sandbox, extends: "read-only", filesystem: { ...sandbox.filesystem, allowWrite } };
}

function narrow(pipeline: Policy, step: Policy): Policy {
  const outer = findRoots(pipeline);
  const inner = findRoots(step, outer.project);
  try {
    return narrowed(inner, outer, rulesWithoutTemp(outer)).policy;
  } catch (cause) {
    if (!hasCode(cause, "INVALID_OPTION")) throw cause;
    const message = messageOf(cause).replace(/^.*? does not allow/, "The pipeline's sandbox does not allow");
    throw new HawserError("INVALID_OPTION", `A step can only narrow the sandbox. ${message}`, { cause });
  }
}
