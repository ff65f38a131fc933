import { randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ownerId } from "../core/identity.js";
import { removeFolder } from "../core/remove.js";
import { privateFolder, stateFolder } from "../core/state.js";
import { selectBackend } from "./select.js";

export interface TempFolder extends AsyncDisposable {
  path: string;
}

/** A private folder that goes when it is disposed, or when this process ends in whatever way. */
export async function tempFolder(purpose: string): Promise<TempFolder> {
  const { backend } = await selectBackend();
  const name = `${purpose}-${randomBytes(4).toString("hex")}`;
  const make = (home: string, ...owner: string[]) => {
    backend.guardFolder(join(home, ...owner));
    return privateFolder(home, ...owner, name);
  };
  // The state folder first, because /tmp may be memory, and this is where an engine spills.
  const path = await (async () => make(stateFolder(), "owners", ownerId()))().catch(() =>
    make(join(tmpdir(), `hawser-${ownerId()}`)),
  );
  return { path, [Symbol.asyncDispose]: () => removeFolder(path) };
}
