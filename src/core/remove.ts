import { promises as fs } from "node:fs";
import { errnoOf } from "./errors.js";

/** Removes a folder of ours with all in it, even folders that a tool has made read-only, as Go does. Follows no link. */
export async function removeFolder(path: string): Promise<void> {
  const remove = () => fs.rm(path, { recursive: true, force: true, maxRetries: 2 });
  try {
    await remove();
  } catch (error) {
    if (errnoOf(error) !== "EACCES" && errnoOf(error) !== "ENOTEMPTY") throw error;
    await Promise.allSettled([makeWritable(path)]);
    await remove();
  }
}

async function makeWritable(folder: string): Promise<void> {
  await fs.chmod(folder, 0o700);
  const entries = await fs.readdir(folder, { withFileTypes: true });
  await Promise.allSettled(
    entries.flatMap((entry) => (entry.isDirectory() ? makeWritable(`${folder}/${entry.name}`) : [])),
  );
}
