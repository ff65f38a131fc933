import { expect, test } from "vitest";
import { survey } from "../../src/process/survey/survey.js";
import { processTable } from "../../src/process/table.js";
import { ownedJob } from "../support/jobs.js";
import { descendantsOf, isAlive, signal } from "../support/outside.js";

const idsOf = async (table) => (await survey(process.env.HAWSER_HOME, table)).trees.map(({ id }) => id);

test("a tree that its keeper ends in the middle of a survey does not pass for an orphan", async () => {
  const { owner, pid, id } = await ownedJob((sleep) => `trap '' TERM; exec ${sleep}`, { options: { graceMs: 60_000 } });
  const below = descendantsOf(owner.pid).map(({ pid }) => pid);
  owner.kill("SIGKILL");
  await owner.ended;
  expect(await idsOf(processTable)).toContain(id);

  const ending = {
    ...processTable,
    async commands(pids) {
      if (isAlive(pid)) signal(pid, "SIGKILL");
      await expect.poll(() => below.filter(isAlive)).toEqual([]);
      return processTable.commands(pids);
    },
  };
  expect(await idsOf(ending)).not.toContain(id);
});
