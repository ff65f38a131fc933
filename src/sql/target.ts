/** A database as the user named it, with what a config file adds. */
export interface Target {
  url: string;
  /** Replaces the one in `url`. */
  password?: string | undefined;
  timeoutMs?: number | undefined;
  /** For a named connection: where `hawser reconcile` can find it again. `config` is an absolute path. */
  named?: { name: string; config: string };
}

/** `text` is a URL, or the name of a connection in the config file. */
export async function findTarget(text: string, _config?: string): Promise<Target> {
  return { url: text };
}
