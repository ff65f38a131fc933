// A sandbox's own files: its temp folder, the registry of its keepers and servers, and the changes to its caches.
import { randomBytes } from "node:crypto";
import { promises as fs, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { debug } from "../core/debug.js";
import { bestEffort } from "../core/settle.js";
import type { Backend } from "../process/backend.js";
import { tempFolder } from "../process/temp-folder.js";

const LINK_PREFIX = `/tmp/hawser-${randomBytes(5).toString("hex")}-`;
/** A link's name is used again, because the launcher remembers every name that it is to remove. */
const linksInUse = new Set<string>();

export interface SandboxFiles extends AsyncDisposable {
  temp: string;
  /** A link to `temp`, or else `temp` itself. Programs put sockets there, whose paths must be short. */
  shortTemp: string;
  registry: string;
  newOverlayFolder(): Promise<string>;
}

export async function makeSandboxFiles(backend: Backend): Promise<SandboxFiles> {
  const folder = await tempFolder("sandbox");
  try {
    const top = await fs.realpath(folder.path);
    const [temp, registry] = [`${top}/tmp`, `${top}/registry`];
    for (const path of [temp, registry]) mkdirSync(path, 0o700);
    const link = linkTo(temp, backend);
    async function remove(): Promise<void> {
      if (link && linksInUse.delete(link)) rmSync(link, { force: true });
      // A failure here must not hide why a command could not start. The folder goes with its owner at the latest.
      await bestEffort("remove a sandbox's folder", folder[Symbol.asyncDispose](), "CLEANUP_FAILED");
    }
    const newOverlayFolder = () => fs.mkdtemp(`${top}/caches-`);
    return { temp, shortTemp: link ?? temp, registry, newOverlayFolder, [Symbol.asyncDispose]: remove };
  } catch (error) {
    await folder[Symbol.asyncDispose]();
    throw error;
  }
}

function linkTo(temp: string, backend: Backend): string | undefined {
  let number = 1;
  while (linksInUse.has(LINK_PREFIX + number)) number++;
  const link = LINK_PREFIX + number;
  try {
    backend.guardFolder(link);
    symlinkSync(temp, link);
    linksInUse.add(link);
    return link;
  } catch (error) {
    debug("could not give a sandbox's temp folder a short name", { error });
    return undefined;
  }
}
