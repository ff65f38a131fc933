import type { Backend } from "../backend.js";
import { PortableTree } from "./tree.js";
import { Watchdog } from "./watchdog.js";

const watchdog = new Watchdog();

export const portableBackend: Backend = {
  name: "portable",
  launch: (request, onOutput) => new PortableTree(watchdog, request, onOutput),
  guardFolder: (path) => watchdog.guardFolder(path),
};
