import { rmSync } from "node:fs";
import { afterAll, beforeAll, describe, test } from "vitest";
import CASES from "../../src/process/leak-cases.json" with { type: "json" };
import { js } from "../support/owner.js";
import { OLDER_GVISOR, PLACES } from "./places.js";
import { testRuntime } from "./runtime.js";
import { CONTRACT, createStage, SANDBOX_CONTRACT } from "./stage.js";
import { enter, valuesOf } from "./visit.js";

const QUICK = process.env.TEST_QUICK_PLACES !== undefined;
/** These files test bash and git more than they test a place, and take two thirds of the time. */
const NOT_QUICK = /shell\/(quiet|wrapper|descriptors)\./;
/** These places differ least from one that runs the contract, so `npm test` runs only their leak cases and other tests. */
const SIMILAR_PLACES = ["Node 20", "Node 22", "an ESM bundle", "a read-only root", "pid 1"];
const WITHOUT_CONTRACT = QUICK && !process.env.TEST_THOROUGH ? SIMILAR_PLACES : [];
const FINISHED = { finished: true };
const NO_LEAKS = CASES.ways.flatMap((way) => CASES.endings.map((ending) => ({ way, ending, ran: true, left: [] })));

const stage = await createStage({ crossBuilt: !QUICK });
afterAll(() => rmSync(stage, { recursive: true, force: true, maxRetries: 3 }));

/** Declares a place's tests. `declare` gets an object that is filled before they run. */
function describePlace(place, declare) {
  const { name, slowness = 1, needsRoot = false } = place;
  const skip =
    (QUICK && (slowness > 1 || place.isCombination)) || (needsRoot && process.getuid() !== 0 && !process.env.CI);
  describe(`${name}:`, { skip, concurrent: slowness === 1, timeout: 180_000 * slowness }, () => {
    const inside = {};
    beforeAll(async () => void Object.assign(inside, await enter(place, stage)));
    declare(inside);
  });
}

describePlace({ ...PLACES[0], name: "with weaker containment" }, (inside) => {
  test("the leak cases find the daemon that the portable back end misses", async (context) => {
    const results = await valuesOf(inside.leaks({ HAWSER_CONTAINMENT: "portable" }), context);
    const leaking = results.filter(({ left }) => left?.length > 0).map(({ way }) => way);
    context.expect(leaking).toEqual(CASES.endings.map(() => context.expect.stringContaining("env -i")));
  });
});

for (const place of PLACES) {
  describePlace(place, (inside) => {
    // An emulated machine needs both cores.
    const check = place.slowness > 5 ? test : test.concurrent;

    check("the keeper serves, with a terminal, and without being asked for", async (context) => {
      const [script, expected] = place.proof ?? ["echo hello", /^hello\n$/];
      const body = `print(await run(${js(script)})); print(await run("test -t 0 && stty size", { pty: true }))`;
      context.expect(await valuesOf(inside.owner(body), context)).toMatchObject([
        { containment: "keeper", warnings: [], output: { text: context.expect.stringMatching(expected) } },
        { containment: "keeper", warnings: [], output: { text: "40 120\n" } },
      ]);
    });

    test(`the ${NO_LEAKS.length} leak cases leave nothing`, async (context) => {
      context.expect(await valuesOf(inside.leaks(), context)).toEqual([...NO_LEAKS, FINISHED]);
    });

    for (const file of [
      ...(WITHOUT_CONTRACT.includes(place.name) ? [] : CONTRACT),
      ...((QUICK ? place.sandbox === "quick" : place.sandbox) ? SANDBOX_CONTRACT : []),
    ].filter((name) => !(QUICK && NOT_QUICK.test(name)))) {
      check(file, async (context) => {
        const skips = Object.keys(place.skips ?? {});
        const results = await valuesOf(inside.contract(file, skips), context);
        const count = (wanted) => results.filter(({ state }) => state === wanted).length;
        const failures = results.filter(({ state }) => state === "fail").map(({ name, error }) => `${name}\n${error}`);
        if (failures.length > 0) throw new Error(failures.join("\n\n"));
        context.expect([results.at(-1), count("pass") > 0]).toEqual([FINISHED, true]);
        await context.annotate(`${count("pass")} passed, ${count("skip")} skipped`);
      });
    }

    if (place.runtime) testRuntime(place, inside);
  });
}

describePlace(OLDER_GVISOR, (inside) => {
  test("the portable back end serves, and the result says why", async (context) => {
    context.expect(await valuesOf(inside.owner('print(await run("echo hello"))'), context)).toMatchObject([
      {
        containment: "portable",
        output: { text: "hello\n" },
        warnings: [{ message: context.expect.stringMatching(/subreaper/i) }],
      },
    ]);
  });
});
