// The part of the engines' contract that covers inputs, repair, always, continueOnError, cwd and retryFailed.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as pipelines from "../../src/entries/pipelines.js";
import { doing, put } from "../support/agents.js";
import { scratchFolder } from "../support/outside.js";
import { codesOf, newTally, workspacesIn } from "../support/pipelines.js";

const SLOW = { timeout: 60_000 };
const statusesOf = ({ steps }) => steps.map(({ status, tolerated }) => (tolerated ? "tolerated" : status)).join(" ");
const addedBy = async (id, options = {}) => (await pipelines.runPatch(id, options)).toString().match(/^\+\w+/gm);

export function flowContract({ engine, run, logsOf, newId }) {
  test("a sandboxed step of a group is repaired where it failed, and inputs stay text", SLOW, async () => {
    const [tally, outside, seen] = [newTally(), scratchFolder(), []];
    const TOPIC = `$(touch ${tally.folder}/ran) '"; $& \${{ inputs.WHO }}\nend`;
    const check = `${tally.mark("check")}; echo "$HAWSER_STEP $HAWSER_ATTEMPT" | tee own.log; [ $(wc -l <b.txt) = 3 ]`;
    const mend = `${tally.mark("mend")}; cat >${tally.folder}/prompt; cat own.log && echo mended >>b.txt; touch ${outside}/x`;
    const agent = { with: "claude", prompt: `Mind \${{ inputs.TOPIC }} for \${{inputs.WHO}}.`, bin: doing(mend) };
    const definition = {
      inputs: { TOPIC: {}, WHO: { default: "me" } },
      sandbox: { extends: "workspace", filesystem: { allowWrite: [tally.folder] } },
      steps: [
        {
          parallel: [
            { name: "check", cwd: "src", run: check, repair: { agent, rounds: 3 } },
            { name: "lint", run: 'printf %s "$TOPIC$WHO"; echo linted >>a.txt; exit 1', continueOnError: true },
          ],
        },
      ],
    };
    const onEvent = (event) => event.type === "step" && seen.push(event.step);
    const result = await run(definition, { inputs: { TOPIC }, onEvent });
    expect(result).toMatchObject({ status: "passed", error: null, costUsd: 0.5, inputs: { TOPIC, WHO: "me" } });
    expect(statusesOf(result)).toBe("passed tolerated");
    expect(codesOf(result.steps).check).toEqual(["COMMAND_FAILED", "COMMAND_FAILED", "ok"]);
    const round = { status: "passed", changed: true, costUsd: 0.25 };
    expect(result.steps[0].repairs).toMatchObject([1, 2].map((number) => ({ ...round, round: number })));
    expect(seen.findLast(({ name }) => name === "check")).toEqual(result.steps[0]);
    expect(new Set([...tally.places("check"), ...tally.places("mend")]).size).toBe(1);
    expect([tally.counts("check", "mend"), readdirSync(outside), workspacesIn(engine().home)]).toEqual([
      [3, 2],
      [],
      [],
    ]);

    const prompt = readFileSync(`${tally.folder}/prompt`, "utf8");
    for (const part of [`Mind ${TOPIC} for me.`, `\n${check}\n`, "\ncheck 2\n"]) expect(prompt).toContain(part);
    expect(await logsOf(result.id, { step: "lint" })).toContain(`${TOPIC}me`);
    expect((await logsOf(result.id, { step: "check" })).match(/^(check \d|done)$/gm).join()).toBe(
      "check 1,done,check 2,done,check 3",
    );
    expect(existsSync(`${tally.folder}/ran`)).toBe(false);
    expect(await addedBy(result.id)).toEqual(["+linted", "+mended", "+mended"]);
    expect(await addedBy(result.id, { step: "check", attempt: 2 })).toEqual(["+mended"]);
  });

  test("a cwd in a nested repository has the sandbox of the whole workspace", SLOW, async () => {
    const outside = scratchFolder();
    const steps = [
      { name: "make", run: "git init -q inner" },
      { name: "use", cwd: "inner", run: `echo here >>../a.txt && ! touch ${outside}/x && ! touch ../.git/config` },
    ];
    const result = await run({ sandbox: "workspace", steps });
    expect([result.error, readdirSync(outside)]).toEqual([null, []]);
  });

  test("the first failure stays the cause, and a retry repeats nothing that passed before it", SLOW, async () => {
    const [tally, id, { where }] = [newTally(), newId(), engine()];
    const repair = `${tally.mark("mend")}; echo "$HAWSER_ROUND $HAWSER_FAILED_OUTPUT" >>${tally.folder}/told; echo mended >>src/b.txt; exit 1`;
    const steps = [
      { name: "first", run: `${tally.mark("first")}; ln -s ${tally.folder} out` },
      { name: "out", cwd: "out", run: tally.mark("out"), continueOnError: true },
      {
        parallel: [
          { name: "good", run: `${tally.mark("good")}; echo good >>a.txt` },
          {
            name: "bad",
            run: `${tally.mark("bad")}; echo "é $WHO $n"; [ $n = 4 ] || seq -f x%g 300; [ $n = 4 ]`,
            repair: { run: repair },
          },
        ],
      },
      { name: "after", run: tally.mark("after") },
      { name: "tidy", run: `${tally.mark("tidy")}; grep good a.txt`, always: true },
    ];
    const counts = () => tally.counts("first", "out", "good", "bad", "mend", "after", "tidy");
    const failed = await run({ inputs: { WHO: {} }, steps }, { id, inputs: { WHO: "me" } });
    expect([failed.status, failed.error.step, counts()]).toEqual(["failed", "bad", [1, 0, 1, 2, 1, 0, 1]]);
    expect(statusesOf(failed)).toBe("passed tolerated passed failed skipped failed");
    expect(failed.steps[1].attempts[0].error.message).toMatch(/through a link out of the workspace/);
    expect(failed.steps[3].attempts.map(({ output }) => output.includes("é me"))).toEqual([false, true]);
    expect(await pipelines.resumePipeline(id, where)).toEqual(failed);

    const retried = await pipelines.resumePipeline(id, { ...where, retryFailed: true });
    expect([retried.status, counts()]).toEqual(["passed", [1, 0, 1, 4, 2, 1, 2]]);
    expect(retried.steps[3].attempts.map(({ number }) => number)).toEqual([1, 2, 3, 4]);
    expect(tally.places("told").filter((line) => /^\d/.test(line))).toEqual(["1 é me 1", "2 é me 3"]);
    expect(await addedBy(id)).toEqual(["+good", "+mended", "+mended"]);
    expect(await pipelines.resumePipeline(id, { ...where, retryFailed: true })).toEqual(retried);
    const listed = async () => (await pipelines.listRuns(where)).filter((one) => one.id === id);
    await expect.poll(listed, { timeout: 10_000 }).toMatchObject([{ status: "passed" }]);
    expect([await pipelines.getRun(id), workspacesIn(engine().home)]).toEqual([retried, []]);
  });

  test("after a retry, lost ignored files are named, and start no later step's repair", SLOW, async () => {
    const tally = newTally();
    const told = `echo "$HAWSER_FAILURE" >>${tally.folder}/told`;
    const steps = [
      { name: "build", run: "touch built.log" },
      { name: "flaky", run: `${tally.mark("flaky")}; [ $n = 4 ]`, repair: { run: told } },
      { name: "use", run: "cat built.log", continueOnError: true, repair: { run: tally.mark("mend") } },
    ];
    const { id } = await run({ steps });
    const { status, error } = await pipelines.resumePipeline(id, { ...engine().where, retryFailed: true });
    expect([status, error?.code, error?.step, tally.counts("mend")]).toEqual([
      "error",
      "FILES_NOT_RESTORED",
      "use",
      [0],
    ]);
    expect(tally.places("told").map((line) => line.includes("built.log"))).toEqual([false, true]);
  });

  test("the infrastructure starts no repair and is not tolerated, and a cancel skips always", SLOW, async () => {
    const [tally, folder, controller, { where }] = [newTally(), scratchFolder(), new AbortController(), engine()];
    const wait = `[ -e ${folder}/go ] || sleep 60`;
    const steps = [
      {
        name: "s",
        run: `${tally.mark("s")}; [ $n = 1 ] && rm -rf "$PWD"; touch s.log; [ -e mended ]`,
        retryOn: [],
        continueOnError: true,
        repair: { run: `${tally.mark("mend")}; [ $n = 1 ] || { ${wait}; }; echo "$HAWSER_FAILURE"`, rounds: 2 },
      },
      { name: "tidy", run: `${tally.mark("tidy")}; [ $n = 1 ] || ls s.log`, always: true },
    ];
    const lost = await run({ steps });
    expect([lost.status, statusesOf(lost), tally.counts("mend")]).toEqual(["error", "error passed", [0]]);

    const retry = (more = {}) => pipelines.resumePipeline(lost.id, { ...where, retryFailed: true, ...more });
    const cancelling = retry({ signal: controller.signal });
    await expect.poll(() => tally.counts("mend"), { timeout: 30_000 }).toEqual([2]);
    await expect(retry()).rejects.toMatchObject({ code: "RUN_BUSY" });
    controller.abort();
    expect([statusesOf(await cancelling), tally.counts("s", "tidy")]).toEqual(["cancelled skipped", [3, 1]]);

    put(folder, { go: "" });
    const ended = await retry();
    expect([ended.status, statusesOf(ended)]).toEqual(["passed", "tolerated passed"]);
    expect(tally.counts("s", "mend", "tidy")).toEqual([4, 3, 2]);
    expect(ended.steps[0].repairs.map(({ attempts }) => attempts.length)).toEqual([1, 2]);
    expect(ended.steps[0].repairs[1].attempts[1].output).toMatch(/^The command exited with/m);
  });
}
