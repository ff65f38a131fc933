// The short calls with which a shell begins, in the library or over MCP.
import { setTimeout as sleep } from "node:timers/promises";
import { callScript } from "../scripts.js";

export const causeOf = (outcome) => [outcome.kind, outcome.code ?? outcome.signal].join(" ").trim();

/** Resolves to whether each call ended as planned. The first that does not settles the work. */
export async function makeCalls(call, work, tools) {
  for (const [at, { code, gapMs }] of work.calls.entries()) {
    const answer = await call(callScript(work, at));
    if (answer.cause !== `exit ${code}`) {
      await tools.settle({ ...answer, isEarly: true });
      return false;
    }
    tools.say("called", { ...answer, call: at });
    if (work.pausesBefore === at + 1) await tools.show("gap");
    else if (gapMs > 0) await sleep(gapMs);
  }
  return true;
}
