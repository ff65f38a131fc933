// The folders in which the SQL tools may touch files.
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { HawserError } from "../../core/errors.js";
import { stateFolderOrNone } from "../../exec/inherit.js";
import { SECRETS_IN_HOME } from "../../sandbox/defaults.js";
import { realPath } from "../../sandbox/paths.js";
import { configPath, defaultConfigPath } from "../../sql/config.js";
import { type FileLimit, mayRead, mayWrite, refusalOf } from "../../sql/local/file-limit.js";
import type { HelperSandbox } from "../../sql/local/helper-sandbox.js";
import type { ToolSettings } from "../session.js";

type FolderSettings = Pick<ToolSettings, "sqlFolders" | "leaseOptions" | "setBy">;

/** Whether a SQL tool may write the file at `path`, which must be absolute and have no symbolic link in it. */
export function mayWriteFile(settings: FolderSettings, path: string): boolean {
  return mayWrite(limitOf(settings), path);
}

/** Says why the real path `path` is refused, and how the operator can allow it. */
export function folderRefusal(settings: FolderSettings, path: string): string {
  return refusalOf(limitOf(settings), path);
}

/** Keeps the local databases of a kit without a shell to its folders. */
export async function sandboxForFolders(settings: FolderSettings): Promise<HelperSandbox> {
  const limit = limitOf(settings);
  const cwdOption = settings.setBy === "flag" ? "--cwd" : "cwd";
  for (const folder of limit.folders) {
    // Some clients start their servers in /.
    if (/^\/($|(proc|dev|sys)$|proc\/)/.test(folder) || !mayRead(limit, folder)) {
      const message = `SQL cannot be given ${folder}, where it could read credentials. Name a folder of data with ${cwdOption} or ${limit.option}.`;
      throw new HawserError("INVALID_OPTION", message, { path: folder });
    }
  }
  return (await import("../../sql/local/folder-sandbox.js")).FolderSandbox.open(limit);
}

/** hawser's config and state hold passwords, and hawser obeys them. */
function limitOf({ sqlFolders, leaseOptions: { config }, setBy }: FolderSettings): FileLimit {
  const own = [dirname(defaultConfigPath()), configPath(undefined), configPath(config), stateFolderOrNone(process.env)];
  const secrets = SECRETS_IN_HOME.map((name) => resolve("/", homedir(), name));
  const hidden = [...new Set([...own, ...secrets].map(realPath))];
  return { folders: sqlFolders, hidden, option: setBy === "flag" ? "--sql-folder" : "sqlFolders" };
}
