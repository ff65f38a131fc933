// The program under test: it does a round's work through hawser's public entry points, and says what it was told.
import { EventEmitter, once } from "node:events";
import { openSync, writeSync } from "node:fs";
import { now } from "../clock.js";

/** For each work: hawser's entry point, and the file here that has a function of the work's name. */
const SOURCES = {
  command: ["index", "commands"],
  job: ["index", "commands"],
  shell: ["index", "commands"],
  sandbox: ["index", "commands"],
  terminal: ["index", "commands"],
  checkpoint: ["index", "commands"],
  hosted: ["host", "commands"],
  detached: ["host", "commands"],
  mcp: [undefined, "mcp"],
  local: ["sql", "queries"],
  remote: ["sql", "queries"],
  attempt: ["agents", "repositories"],
  land: ["agents", "repositories"],
  pipeline: ["pipelines", "repositories"],
  repair: ["pipelines", "repositories"],
};
const THROWN = new Error("the observer fails");

const [{ works }] = await once(process, "message");
const lane = new EventEmitter();
const failing = new Map();
process.on("message", (message) => {
  if ("fail" in message) failing.set(message.fail, message.how);
  else lane.emit("go" in message ? "go" : `seen ${message.seen}`);
});
if (works.some(({ name }) => SOURCES[name][0])) {
  const { configure } = await import(`${works[0].build}/dist/lib/index.js`);
  configure({ onWarning: (warning) => process.send({ ...warning, type: "warning" }) });
}
// Files are opened now, so that a lack of descriptors is hawser's trouble alone.
const starts = await Promise.all(works.map(prepare));
process.send({ type: "ready", id: "owner" });
await once(lane, "go");
await Promise.all(starts.map((start) => start()));
// From here nothing of ours keeps Node alive.
process.channel.unref();

async function prepare(work) {
  const [entry, file] = SOURCES[work.name];
  const { [work.name]: perform, connect } = await import(`./${file}.js`);
  const hawser = await (entry ? import(`${work.build}/dist/lib/${entry}.js`) : connect(work));
  const [observed, pages] = ["observed", "pages"].map((name) => openSync(`${work.folder}/${name}`, "a"));
  const say = (type, more) => process.send({ type, id: work.id, at: now(), ...more });
  if (!entry) say("server", { pid: hawser.pid });
  const aborter = new AbortController();
  let [timer, settled] = [undefined, false];
  const tools = {
    say,
    /** Waits until the lane has looked. */
    async show(type, more) {
      say(type, { ...more, waits: true });
      await once(lane, `seen ${work.id}`);
    },
    signal: aborter.signal,
    notePage: (page) => writeSync(pages, `${JSON.stringify(page)}\n`),
    observe(data) {
      const how = failing.get(work.id);
      if (!how) return void writeSync(observed, data);
      say("observer failed");
      if (how === "throw") throw THROWN;
      return how === "reject" ? Promise.reject(THROWN) : new Promise(() => undefined);
    },
    /** Starts the clock of a work that is planned to be aborted or stopped. */
    endLater(stop) {
      const end = { abort: () => aborter.abort(), stop, leave: stop }[work.ending];
      const dueAt = now() + work.lifeMs;
      if (end) timer = setTimeout(() => void [say("ending", { at: Math.min(dueAt, now()) }), end()], work.lifeMs);
    },
    async settle(report) {
      clearTimeout(timer);
      settled = true;
      await tools.show("settled", report);
    },
    failed: (error) => (settled ? say("release failed", explain(error)) : tools.settle(explain(error))),
  };
  return async () => {
    say("began");
    await perform(hawser, work, tools).catch(tools.failed);
    say("released");
  };
}

function explain(thrown) {
  const error = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
  if (error === THROWN) return { cause: "observer" };
  const { name, code, errno, message, agent, attempt, leases, stack } = error;
  if (name !== "HawserError") return { cause: `foreign ${code ?? name}`, message: stack };
  return { cause: code === "AGENT_FAILED" ? agent.cause : code, errno, message, attempt, leases };
}
