import { RemoteShell } from "../host/client/shell.js";
import { createShell } from "../shell/shell.js";
import type { Shell } from "../shell/types.js";
import type { Settings } from "./session.js";

/** Where a session's commands run. */
export interface Shells extends AsyncDisposable {
  current(): Shell;
}

export function localShell({ cwd }: Settings): Shells {
  const shell = createShell({ cwd });
  return { current: () => shell, [Symbol.asyncDispose]: shell.close };
}

/** Once a call has failed with the host's loss, the next gets a new shell. At the end the jobs wait for a restart. */
export function hostedShells({ cwd, host }: Settings): Shells {
  const open = () => new RemoteShell({ cwd, name: host?.shell });
  let shell = open();
  return {
    current() {
      if (shell.link.toldOfLoss) shell = open();
      return shell;
    },
    [Symbol.asyncDispose]: async () => shell.disconnect(),
  };
}
