// An undo runs outside the sandbox, so it must itself keep to what a command could do.
import { join } from "node:path";
import { namedList, shownPath } from "../../checkpoints/describe.js";
import type { UndoGuard } from "../../checkpoints/undo/undo.js";
import { HawserError } from "../../core/errors.js";
import { byteStringOf } from "../../files/names.js";
import { isWithin } from "../../sandbox/paths.js";
import { accessTo } from "../../sandbox/rules.js";
import type { Sandbox } from "../../sandbox/sandbox.js";

const MAX_NAMED = 5;

export function guardFor(sandbox: Sandbox, checkpoint: string): UndoGuard {
  return (project, paths) => {
    const rules = sandbox.rules();
    const closed = rules.filter(({ path }) => accessTo(rules, path) !== "write");
    const refused = paths.filter((relative) => {
      const path = join(project, relative);
      if (accessTo(rules, path) !== "write") return true;
      // Moving or replacing a folder would also reach the protected paths below it. An undo does neither to a project.
      return relative !== "" && closed.some((rule) => isWithin(rule.path, path));
    });
    if (refused.length === 0) return;
    const names = refused.sort().map((path) => shownPath(byteStringOf(path)));
    const problem = `Nothing was undone, because the sandbox does not let commands change ${namedList(names, MAX_NAMED)}.`;
    const advice = `Name only other paths, or ask the user to run: hawser undo ${checkpoint}`;
    throw new HawserError("CALL_REFUSED", `${problem} ${advice}`);
  };
}
