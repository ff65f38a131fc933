// One thread that runs searches. Its code is a string, so that it needs no file and no bundler changes it.
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { type Deferred, deferred, TIMED_OUT, within } from "../../core/async.js";
import { canEndBusyThread, regExpMayGiveUp } from "../../platform/runtime.js";
import type { Automaton } from "./automaton.js";

const START_LIMIT_MS = 10_000;
/** How long a thread may take to report that it has interrupted its own scan. */
const REPORT_MS = 250;

export interface ScanRequest {
  source: string;
  flags: string;
  texts: string[];
  /** The scan ends after this many texts have matched. */
  maxHits: number;
  automaton?: Automaton | undefined;
}

/** `indexes` has the first match in each text, or -1. `missMs` is the longest that the engine took to find no match. */
export type ScanAnswer = { indexes: number[]; missMs: number } | { problem: string };

/** The automaton's paths are kept in the order of their starts, so the earliest start is the first to reach a state. */
const SCAN = `({ source, flags, texts, maxHits, automaton }, limitMs) => {
  const deadline = Date.now() + limitMs;
  function linearSearch({ states, start }) {
    const tests = states.map((state) => state.source && new RegExp(state.source, flags.replace(/[^ims]/g, "") + "y"));
    const known = states.map(() => []);
    const isSticky = flags.includes("y");
    return (text) => {
      const seenAt = new Int32Array(states.length).fill(-1);
      const passes = (id, at) => ((tests[id].lastIndex = at), tests[id].test(text));
      let found = -1;
      for (let at = 0, paths = []; at <= text.length; at++) {
        if (found < 0 && (at === 0 || !isSticky)) paths.push(start, at);
        if (paths.length === 0) break;
        const later = [];
        const code = text.charCodeAt(at);
        for (let path = 0; path < paths.length && (found < 0 || paths[path + 1] < found); path += 2) {
          for (const open = [paths[path]]; open.length > 0; ) {
            const id = open.pop();
            if (seenAt[id] === at) continue;
            seenAt[id] = at;
            const { takes, next } = states[id];
            if (id === 0) found = paths[path + 1];
            else if (takes) at < text.length && (known[id][code] ??= passes(id, at)) && later.push(next[0], paths[path + 1]);
            else if (!tests[id] || passes(id, at)) for (const state of next) open.push(state);
          }
        }
        paths = later;
      }
      return found;
    };
  }
  try {
    const pattern = new RegExp(source, flags);
    const search = automaton ? linearSearch(automaton) : (text) => text.search(pattern);
    const answer = { indexes: [], missMs: 0 };
    for (const text of texts) {
      const began = Date.now();
      if (began > deadline) return null;
      const index = search(text);
      answer.indexes.push(index);
      if (index < 0 && !automaton) answer.missMs = Math.max(answer.missMs, Date.now() - began);
      if (index >= 0 && --maxHits === 0) break;
    }
    return answer;
  } catch (error) {
    return { problem: String(error.message).slice(-200) };
  }
}`;

/** The thread answers `null` when its time is up, and ends when it gets `null`. */
const THREAD = `Promise.all([import("node:worker_threads"), import("node:vm")]).then(([{ parentPort }, vm]) => {
  const scan = ${SCAN};
  const script = new vm.Script("scan()");
  const context = vm.createContext({});
  function answer({ request, limitMs, interrupts }) {
    if (!interrupts) return scan(request, limitMs);
    try {
      context.scan = () => scan(request, limitMs);
      return script.runInContext(context, { timeout: limitMs });
    } catch (error) {
      if (error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return null;
      throw error;
    } finally {
      context.scan = undefined;
    }
  }
  parentPort.on("message", (task) => (task ? parentPort.postMessage(answer(task)) : process.exit()));
  parentPort.postMessage("ready");
});`;

export class ScanThread {
  /** Resolves when the thread has ended. */
  readonly ended: Promise<void>;
  /** Whether the thread still owes an answer. */
  isBusy = false;
  readonly #worker: Worker;
  #message: Deferred<ScanAnswer | typeof TIMED_OUT> = deferred();

  /** Throws if this process may not have threads. */
  constructor() {
    // The user's preloads are not meant for this thread, and it must not touch the process's stdout.
    this.#worker = new Worker(THREAD, { eval: true, execArgv: [], env: {}, stdout: true, stderr: true });
    this.#worker.on("message", (answer: ScanAnswer | null) => {
      this.isBusy = false;
      this.#message.resolve(answer ?? TIMED_OUT);
    });
    this.#worker.on("error", (error) => this.#message.reject(error));
    this.ended = new Promise((resolve) => this.#worker.once("exit", () => resolve()));
    this.#worker.unref();
  }

  async ready(): Promise<void> {
    if ((await within(START_LIMIT_MS, this.#message.promise)) === TIMED_OUT) throw new Error("It did not start.");
  }

  scan(request: ScanRequest, limitMs: number): Promise<ScanAnswer | typeof TIMED_OUT> {
    this.#message = deferred();
    this.isBusy = true;
    const interrupts = !regExpMayGiveUp();
    this.#worker.postMessage({ request, limitMs, interrupts });
    return within(interrupts ? limitMs + REPORT_MS : limitMs, this.#message.promise);
  }

  /** Makes the scan that is under way count as timed out. */
  giveUp(): void {
    this.#message.resolve(TIMED_OUT);
  }

  stop(): void {
    if (canEndBusyThread()) void this.#worker.terminate();
    else this.#worker.postMessage(null);
    this.#worker.unref();
  }
}

/** Scans on the calling thread, for a process that cannot start another. */
export function scanHere(request: ScanRequest, limitMs: number): ScanAnswer | typeof TIMED_OUT {
  try {
    return runInNewContext(`(${SCAN})(request, ${limitMs})`, { request }, { timeout: limitMs }) ?? TIMED_OUT;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return TIMED_OUT;
    throw error;
  }
}
