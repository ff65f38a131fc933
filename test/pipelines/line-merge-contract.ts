// The part of the engines' contract in which the steps of a group change one file.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { describeRun } from "../../src/cli/pipeline/text.js";
import { runPatch } from "../../src/entries/pipelines.js";
import { newRepository } from "../support/agents.js";
import { scratchFolder } from "../support/outside.js";
import { FIXED_IDENTITY } from "../support/pipelines.js";

const SLOW = { timeout: 60_000 };
const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const edit = (line, text, files) => `sed -i 's/^${line}/${text}/' ${files}`;
const group = (scripts) => ({
  parallel: Object.entries(scripts).map(([name, run]) => ({ name, run, outputs: ["dist"] })),
});

export function lineMergeContract(run) {
  test("different lines of one file are merged on the disk, in the index and in commits", SLOW, async () => {
    const outside = scratchFolder();
    const repo = newRepository({
      ...{ plain: LINES, committed: LINES, staged: LINES, mixed: LINES, tool: LINES, generated: LINES },
      ...{ crlf: LINES.replaceAll("\n", "\r\n"), "-no end é": LINES.trim() },
    });
    const change = (line, text) => `${edit(line, text, "plain committed staged mixed crlf ./-no* dist/list")}
      sleep 0.02; ${edit(line, text, "generated")}; git commit -qm ${text} committed; git add staged`;
    const driver = `echo '* merge=own' | tee .gitattributes >.git/info/attributes
      git config merge.own.driver 'touch ${outside}/ran'; git config merge.default own`;
    const look = `for file in plain ./-no* tool dist/list; do tr '\\n' , <"$file"; echo; done; tr '\\r\\n' RN <crlf; echo
      for blob in HEAD:committed :staged HEAD:mixed; do git show $blob | tr -d '\\n'; echo; done
      stat -c %a tool; git status -s committed staged mixed; git fsck --no-dangling
      for built in dist/built dist/list generated; do [ plain -nt $built ] && echo stale; done`;
    const result = await run({
      repo,
      env: FIXED_IDENTITY,
      install: "mkdir dist; cp plain dist/list",
      steps: [
        group({
          a: `${change(1, "A")}; git commit -qm mixed mixed; chmod +x tool; touch -d '1 hour' dist/built`,
          b: `${change(5, "B")}; ${edit(5, "B", "tool")}; chmod 600 tool; ${driver}`,
          c: change(9, "C"),
        }),
        { name: "look", run: look },
      ],
    });
    expect([result.error, readdirSync(outside)]).toEqual([null, []]);
    expect(result.steps.at(-1).attempts[0].output.split("\n")).toEqual([
      ...["A,2,3,4,B,6,7,8,C,", "A,2,3,4,B,6,7,8,C", "1,2,3,4,B,6,7,8,9,", "A,2,3,4,B,6,7,8,C,"],
      ...["ARN2RN3RN4RNBRN6RN7RN8RNCRN", "A234B678C", "A234B678C", "A23456789"],
      ...["700", " M mixed", "M  staged", "stale", "stale", "stale", ""],
    ]);
    const patch = (await runPatch(result.id)).toString();
    expect(patch).toContain("+++ b/plain\n@@ -1,9 +1,9 @@\n-1\n+A\n 2\n 3\n 4\n-5\n+B\n 6\n 7\n 8\n-9\n+C\n");
  });

  test("a conflict names every file, and only the steps that collide in it", SLOW, async () => {
    const repo = newRepository({
      ...{ text: LINES, image: `\0\n${LINES}`, lock: LINES, gone: LINES, fine: LINES },
      ".gitattributes": "lock -merge\ntext merge=union\n",
    });
    const scripts = {
      a: `${edit(1, "A", "text image lock gone fine")}; echo a >new`,
      b: `${edit(5, "B", "text image lock fine")}; rm gone; echo b >new`,
      c: edit(5, "C", "text"),
    };
    const result = await run({ repo, steps: [group(scripts)] });
    expect(describeRun(result, 120).join("\n")).not.toContain("--retry-failed");
    expect(result.error).toEqual({
      code: "MERGE_CONFLICT",
      step: "(merge a)",
      message:
        "The parallel steps a and b made different changes to gone (deleted, or not a regular file), image (binary), " +
        "lock (binary), new (a new file). The parallel steps b and c made different changes to text (overlapping lines). " +
        "Run them one after the other.",
    });
  });
}
