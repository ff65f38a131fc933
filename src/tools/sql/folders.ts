// The folders in which the SQL tools may touch files.
import { dirname, resolve } from "node:path";
import { stateFolderOrNone } from "../../exec/inherit.js";
import { isWithin, realPath } from "../../sandbox/paths.js";
import { configPath, defaultConfigPath } from "../../sql/config.js";
import type { ToolSettings } from "../session.js";

type FolderSettings = Pick<ToolSettings, "sqlFolders" | "leaseOptions" | "setBy">;

/** The real paths of hawser's config and state, which hold passwords and which hawser obeys. */
export function ownPaths({ leaseOptions: { config } }: Pick<ToolSettings, "leaseOptions">): string[] {
  const paths = [
    dirname(defaultConfigPath()),
    configPath(undefined),
    configPath(config),
    stateFolderOrNone(process.env),
  ];
  return [...new Set(paths.map((path) => realPath(resolve(path))))];
}

/** Whether a SQL tool may write the file at `path`, which must be absolute and have no symbolic link in it. */
export function mayWriteFile(settings: FolderSettings, path: string): boolean {
  const holdsPath = (folder: string) => isWithin(path, folder);
  return settings.sqlFolders.some(holdsPath) && !ownPaths(settings).some(holdsPath);
}

/** Says why the real path `path` is refused, and how the operator can allow it. */
export function folderRefusal(settings: FolderSettings, path: string): string {
  const option = settings.setBy === "flag" ? "--sql-folder" : "sqlFolders";
  if (ownPaths(settings).some((own) => isWithin(path, own)))
    return `${path} is part of hawser's config or state, which SQL can never use, even with ${option}.`;
  return `${path} is outside the folders that SQL may use: ${settings.sqlFolders.join(", ")}. Only the operator can add a folder, with ${option}.`;
}
