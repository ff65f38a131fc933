// The questions that hawser asks of the operating system. An answer of `undefined` means "could not tell", never "no".

/** Identifies a process by its pid and its start time, because the system reuses pids. */
export interface ProcessIdentity {
  pid: number;
  /** The start time, in a unit of the system's own. It is only for comparing. */
  started: number;
}

export interface ProcessStatus extends ProcessIdentity {
  parent: number;
  group: number;
  /** The session id. It is absent if the status came from `ps`. */
  session?: number;
  /** The process is running or is inside the kernel, and is not asleep. */
  busy: boolean;
  /** The process was suspended by SIGSTOP, Ctrl-Z or a debugger. */
  stopped: boolean;
  /** The process has begun to exit. */
  exiting: boolean;
  /** The process is a zombie with no thread left. */
  ended: boolean;
}

/** The system's processes. Every method leaves out those that are gone, and rejects when it could not tell. */
export interface SystemTable {
  /** Reads all processes, unless `pids` is given. */
  read(pids?: readonly number[]): Promise<ProcessStatus[]>;
  commands(pids: readonly number[]): Promise<Map<number, string>>;
  /** The named variables of this user's processes among `pids`, in the order of `names`. A missing one is empty. */
  variables(pids: readonly number[], names: readonly string[]): Promise<Map<number, string[]>>;
}

/** What tells this process from all others that ever had its pid. A part that the system does not tell is 0. */
export interface OwnIdentity {
  started: number;
  pidNamespace: string;
  boot: string;
}

/** Whether a process waits for input. It is `maybe` if the process waits for any of several things. */
export type Verdict = { is: "yes" | "maybe" | "no" } | { is: "unknown"; reason: string };

export interface Listener {
  /** The bytes of the address in hexadecimal, in network order. */
  address: string;
  port: number;
  /** The inode of the socket, by which the listener is known. */
  inode: number;
}

/** What running a command needs from the system. Every program that imports hawser loads this part. */
export interface Platform {
  readonly processes: SystemTable;
  /** Whether a process can become the parent of every orphan below it. */
  readonly hasSubreaper: boolean;
  /** Whether a Unix socket can have a name outside the file system. */
  readonly hasAbstractSockets: boolean;
  /** Whether a refused connection proves that nobody listens on a Unix socket. A full queue is refused elsewhere. */
  readonly refusalProvesNoListener: boolean;
  ownIdentity(): OwnIdentity;
  /** The process group of this process. */
  ownGroup(): number | undefined;
  /** Whether this process is a background job of its terminal. */
  inBackground(): boolean | undefined;
  umask(): number;
  /** A path by which this process can open whatever one of its descriptors refers to. */
  descriptorPath(descriptor: number): string | undefined;
  /** The system's name for the stdin of a process, such as `pipe:[12]`. */
  inputOf(pid: number): string | undefined;
  /** Whether any thread of the processes is blocked on reading `input`, which is a name that `inputOf` gives. */
  waitsForInput(pids: readonly number[], input: string | undefined): Verdict;
  /** The TCP listeners that this process can reach. */
  listeners(): Promise<Listener[] | undefined>;
  /** The inodes of the sockets that a process has open. */
  socketsOf(pid: number): number[] | undefined;
  /** The process that has a socket open. The name has no arguments, which may hold another user's secrets. */
  holderOfSocket(inode: number): { pid: number; name: string } | undefined;
  /** How the system hides some of this user's own processes from the table. It is undefined if none are hidden. */
  hiding(): Hiding | undefined;
}

/** What can still be learned where the process table leaves out processes. */
export interface Hiding {
  /** The setting that hides them, such as `hidepid=invisible`. */
  setting: string;
  /** Whether `childrenOf` works on this kernel. */
  listsChildren: boolean;
  isVisible(pid: number): boolean;
  /** The children of a visible process, the hidden ones included. */
  childrenOf(pid: number): number[];
}

export interface ResourceUsage {
  cpuMs: number;
  /** The CPU time of the children that the process has waited for. */
  childCpuMs: number;
  /** The resident memory. */
  memoryBytes: number;
}

/** The questions that a plain command never asks. They are apart from `Platform` so that it need not load them. */
export interface Inspector {
  usage(pids: readonly number[]): Promise<Map<number, ResourceUsage>>;
  /** The names of the processes' programs, without their arguments. */
  names(pids: readonly number[]): Promise<Map<number, string>>;
  /** The working directories of the processes. A system that does not tell gives none. */
  directories(pids: readonly number[]): Map<number, string>;
  /** Returns a function that turns a start time into an age in milliseconds. */
  clock(): (started: number) => number;
  /** Whether a process would read start times differently from this one. */
  hasOtherClock(pid: number): boolean;
  /** The TCP ports on which each process listens. */
  listeningPorts(pids: readonly number[]): Map<number, number[]> | undefined;
  /** Whether the stdout of a process is a pipe or a socket, for which most programs fill a buffer before they write. */
  writesToPipe(pid: number): boolean | undefined;
  /** How many bytes wait in the C library's buffer for the stdout of a process. */
  unflushedBytes(pid: number): number | undefined;
  /** A text that is equal for two processes exactly if they see the same pids, network and files. */
  namespaces(): string;
  /** A text that is equal for two processes if they are confined in the same way. Throws if the process is gone. */
  confinementOf(pid: number): string | undefined;
  /** The processes that have a lock on any of the files. */
  lockersOf(files: readonly string[]): { pid: number; name: string | undefined }[] | undefined;
  /** The present name of the file that a descriptor of this process refers to. */
  nameOfDescriptor(descriptor: number): string | undefined;
  /** How many processes the kernel has killed for lack of memory since boot. */
  oomKills(): Promise<number | undefined>;
  /** Asks the kernel to kill this process before others when memory runs out, on a system that allows it. */
  volunteerForOomKill(): Promise<void>;
}
