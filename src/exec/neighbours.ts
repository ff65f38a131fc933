// Remembers where this owner's commands run, so that a checkpoint can tell whether another ran beside its own.

type Listener = (marker: string, cwd: string) => void;

const running = new Set<readonly [marker: string, cwd: string]>();
const listeners = new Set<Listener>();

/** Returns the function to call when the command has ended. */
export function noteRunning(marker: string, cwd: string): () => void {
  const command = [marker, cwd] as const;
  running.add(command);
  for (const listener of listeners) listener(marker, cwd);
  return () => running.delete(command);
}

/** Calls `listener` for each command that is running, and for each that starts until the returned function is called. */
export function watchRunning(listener: Listener): () => void {
  for (const command of running) listener(...command);
  listeners.add(listener);
  return () => listeners.delete(listener);
}
