// Commands and jobs, of the owner's own or in the host.
import { setTimeout as sleep } from "node:timers/promises";
import { changeScript, commandScript, terminalScript } from "../scripts.js";
import { causeOf, makeCalls } from "./calls.js";
import { LAST_RESORT_MS, limits } from "./limits.js";

const READ_PAUSE_MS = 40;

export const command = perform;
export const job = perform;
export const sandbox = (hawser, work, tools) => perform(hawser, work, tools, { sandbox: "workspace" });

export async function hosted({ connect }, work, tools) {
  const shell = await connect({ reconnectGraceMs: 200 });
  await perform(shell, work, tools).catch(tools.failed);
  await shell.close();
}

/** One client starts the job and leaves. Another reads it to its end. */
export async function detached({ connect }, work, tools) {
  async function asClient(act) {
    const shell = await connect({ reconnectGraceMs: 0 });
    const answer = await act(shell).catch(tools.failed);
    await shell.close();
    return answer;
  }
  const id = await asClient(async (shell) => {
    const { onBytes: _, signal: __, ...options } = outputOptions(work, tools);
    const job = shell.start(commandScript(work, work.folder), { ...options, detached: true });
    await job.waitFor({ text: "\n" });
    tools.say("detached");
    return job.id;
  });
  if (id) await asClient(async (shell) => await conclude(await shell.job(id), tools));
}

/** The last call has no `cwd`, so that it can use a bash that was started ahead. */
export async function shell({ createShell }, work, tools) {
  const sandbox = work.isSandboxed ? { extends: "workspace", filesystem: { allowWrite: [work.folder] } } : undefined;
  const shell = createShell({ cwd: `${work.folder}/walk`, state: work.state, sandbox });
  async function call(script) {
    const { outcome, output, warnings } = await shell.run(script, { timeoutMs: LAST_RESORT_MS });
    return { cause: causeOf(outcome), text: output.text, warnings: warnings.map(({ code }) => code) };
  }
  await makeCalls(call, work, tools)
    .then((passed) => passed && perform(shell, work, tools, { cwd: undefined }))
    .catch(tools.failed);
  await shell.close();
}

export async function terminal({ start }, work, tools) {
  const job = start(terminalScript(work, work.folder), { ...treeOptions(work, tools), pty: true });
  tools.endLater(() => job.stop({ keepOutput: true }).catch(() => undefined));
  async function type() {
    for (const [at, line] of work.typed.entries()) {
      if ((await job.waitFor({ text: `ask ${at}: ` })).reason !== "matched") return;
      await job.write(line);
      await job.press("enter");
    }
  }
  // If typing fails while the job lives, the job misses its planned end.
  const [result] = await Promise.all([job.result, type().catch(() => undefined)]);
  const screen = await job.screen();
  await tools.settle({ ...reportOf(result), screen: screen.text });
  await result.dispose();
}

export async function checkpoint({ run, undo }, work, tools) {
  tools.endLater();
  const options = { ...treeOptions(work, tools), cwd: `${work.folder}/project`, checkpoint: true };
  const result = await run(changeScript(work, work.folder), options);
  const { changes, checkpoint } = result;
  await tools.show("changed", { ...reportOf(result), changes, checkpoint });
  await tools.show("midway");
  const { restored } = checkpoint ? await undo(checkpoint) : {};
  await tools.settle({ ...reportOf(result), changes, restored });
}

const treeOptions = (work, tools) => ({
  ...limits(work, tools),
  cwd: work.folder,
  drainMs: 50,
  ...(work.ending === "idle" && { idleTimeoutMs: work.lifeMs }),
  ...(!work.adopts && { leftovers: "stop" }),
  onBytes: (bytes) => tools.observe(bytes) ?? (work.observerMs && sleep(work.observerMs)),
});

function outputOptions(work, tools) {
  return { ...treeOptions(work, tools), maxOutputBytes: work.maxOutputBytes, maxSpillBytes: work.maxSpillBytes };
}

function reportOf({ outcome, output, warnings, denials }) {
  return { cause: causeOf(outcome), output, denials, warnings: warnings.map(({ code }) => code) };
}

async function perform(shell, work, tools, more) {
  const [script, options] = [commandScript(work, work.folder), { ...outputOptions(work, tools), ...more }];
  const job = work.asJob ? shell.start(script, options) : undefined;
  // How the job ended, also badly, is told by its result.
  tools.endLater(() => job.stop({ keepOutput: true }).catch(() => undefined));
  await conclude(job ?? { result: shell.run(script, options) }, tools);
}

async function conclude(job, tools) {
  const reading =
    job.read && follow(job, tools).catch(({ code, message }) => tools.say("read failed", { code, message }));
  const result = await job.result;
  await reading;
  await tools.settle(reportOf(result));
  await result.dispose();
}

async function follow(job, tools) {
  for (let page = { cursor: 0 }; !page.done; ) {
    page = await job.read({ cursor: page.cursor, maxBytes: 1 << 20 });
    tools.notePage(page);
    if (page.text.length < 1 << 19 && !page.done) await sleep(READ_PAUSE_MS);
  }
}
