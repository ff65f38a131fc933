// A sandbox's temp folder has a short name in /tmp, which does not name its owner. src/sandbox/temp.ts makes that link.
import { promises as fs } from "node:fs";
import { bestEffort } from "../core/settle.js";

const LINK_NAME = /^hawser-[0-9a-f]{10}-\d+$/;

/** Call this before a dead owner's folder is removed, because only its target shows whose a link is. */
export async function removeSandboxLinks(ownerFolder: string): Promise<void> {
  await bestEffort("remove the links to a dead owner's sandboxes", removeLinksInto(ownerFolder));
}

async function removeLinksInto(folder: string): Promise<void> {
  if (!(await fs.readdir(folder)).some((name) => name.startsWith("sandbox-"))) return;
  const inside = `${await fs.realpath(folder)}/sandbox-`;
  const links = (await fs.readdir("/tmp")).filter((name) => LINK_NAME.test(name)).map((name) => `/tmp/${name}`);
  const removals = links.map(async (link) => (await fs.readlink(link)).startsWith(inside) && fs.unlink(link));
  await bestEffort("remove the link to a sandbox's temp folder", removals);
}
