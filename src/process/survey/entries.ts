import { promises as fs } from "node:fs";
import { errnoOf } from "../../core/errors.js";

/** The names in one of the state folder's own folders. Throws rather than follow a link. */
export async function namesIn(folder: string): Promise<string[]> {
  try {
    if ((await fs.lstat(folder)).isSymbolicLink()) throw new Error("it is a symbolic link");
    return (await fs.readdir(folder)).sort();
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return [];
    throw error;
  }
}
