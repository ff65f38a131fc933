// The program that owns a detached attempt. It catches no signal, so when the host ends, the attempt is `interrupted`.
import { text } from "node:stream/consumers";
import { resumeAttempt, runAttempt } from "../../agents/attempts/attempt.js";
import { findAttempt } from "../../agents/attempts/store.js";
import type { AttemptEvent } from "../../agents/attempts/types.js";
import { insistOnProgram } from "../../agents/find-cli.js";
import { debug } from "../../core/debug.js";
import { plainError } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { type DetachedAnswer, type DetachedWork, decodeRequest } from "./protocol.js";

export async function main(): Promise<void> {
  process.title = "hawser agent";
  const { work, env } = decodeRequest(await text(process.stdin));
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  let sent: Promise<unknown> | undefined;
  function answer(message: DetachedAnswer): void {
    sent ??= new Promise((resolve) => process.stdout.write(`${JSON.stringify(message)}\n`, resolve));
  }
  try {
    await perform(work, answer);
  } catch (error) {
    debug("a detached attempt failed", { error });
    // Once the id has been sent, the failure is on the attempt's record instead.
    answer({ error: plainError(error) });
    process.exitCode = 1;
  }
  await sent;
}

async function perform(work: DetachedWork, answer: (message: DetachedAnswer) => void): Promise<unknown> {
  function onEvent(event: AttemptEvent): void {
    if (event.type === "state") answer({ id: event.attempt.id, ids: [event.attempt.id] });
  }
  if (work.kind === "new") {
    insistOnProgram(work.options);
    return runAttempt({ ...work.options, onEvent });
  }
  if (work.kind === "fleet") {
    const { runFleetAs } = await import("../../agents/fleet/fleet.js");
    const { planFleet } = await import("../../agents/fleet/plan.js");
    for (const member of new Set(planFleet(work.options).members)) insistOnProgram(member);
    const id = newJobId();
    return runFleetAs({ id, onQueued: (queued) => answer({ id, ids: queued.map((one) => one.id) }) }, work.options);
  }
  const { agent, settings } = (await findAttempt(work.id)).record;
  insistOnProgram({ ...work.options, with: agent, bin: work.options.bin ?? settings.bin });
  return resumeAttempt(work.id, { ...work.options, onEvent });
}
