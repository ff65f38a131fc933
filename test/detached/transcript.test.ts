import { existsSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { TranscriptText } from "../../src/agents/attempts/log/text.js";
import { discardAttempt, readTranscript, resumeAttempt, runAttempt } from "../../src/entries/agents.js";
import { attemptIn, emit, newRepository, SAYS, standIn } from "../support/agents.js";

const folderOf = (id) => `${process.env.HAWSER_HOME}/transcripts-v1/${id}`;
const filesOf = (id) => readdirSync(folderOf(id)).map((name) => `${folderOf(id)}/${name}`);
const says = (...content) => ({ type: "assistant", message: { content } });
const call = (id, name, input) => ({ type: "tool_use", id, name, input });
const result = (id, content, more = {}) => ({
  type: "user",
  message: { content: [{ type: "tool_result", tool_use_id: id, content, ...more }] },
});

async function entriesOf(id, options = {}) {
  const entries = [];
  for await (const entry of readTranscript(id, options)) entries.push(entry);
  return entries;
}

test("a transcript reads well, is private and redacted, survives a torn line, and goes with a discard", async () => {
  const bin = standIn(
    SAYS.claude.begin(),
    emit(
      says({ type: "text", text: "I will \x1b[31mlook." }, call("1", "Bash", { command: "npm test" })),
      says(call("2", "Edit", { file_path: "a.txt", old_string: "one", new_string: "hunter2" })),
      result("2", "ok"),
      result("1", "1 failed", { is_error: true }),
    ),
    SAYS.claude.answer("Fixed."),
  );
  const scripts = { setup: "printf 'in'; sleep 0.01; echo stalled", check: "echo hunter$((1+1)); exit 2" };
  const options = { with: "claude", prompt: "fix hunter2", repo: newRepository(), bin, redact: ["hunter2"] };
  const { id, worktree } = await runAttempt({ ...options, ...scripts });
  const entries = await entriesOf(id);
  const text = new TranscriptText(worktree);
  const lines = entries
    .map((entry) => text.of(entry))
    .join("")
    .split("\n");
  expect(lines).toEqual([
    expect.stringMatching(/^Run 1, with claude, at 20/),
    ...["> fix [redacted]", "Set-up:", "    installed", "• I will look.", "$ npm test", "→ Edit a.txt", "    - one"],
    ...["    + [redacted]", "    ok", "  result of $ npm test", "    1 failed", "    ✗ failed", "• Fixed."],
    ...["Check:", "    [redacted]", "✓ The agent succeeded."],
    expect.stringMatching(/^✗ The check .* failed: it exited with 2\.$/),
    expect.stringMatching(/^Cost so far: \$0\.25; 10 tokens in, 2 out; /),
    "",
  ]);
  const [file] = filesOf(id);
  expect(readFileSync(file, "utf8")).toMatch(/^\{"version":1\}\n(?!.*hunter2)/s);
  expect([statSync(file).mode & 0o777, statSync(folderOf(id)).mode & 0o777]).toEqual([0o600, 0o700]);

  writeFileSync(file, '{"seq":999,"type":"mess', { flag: "a" });
  await resumeAttempt(id, { prompt: "more" });
  const [next] = await entriesOf(id, { after: entries.length });
  expect(next).toMatchObject({ seq: entries.length + 1, type: "run", run: 2, text: "more" });
  await discardAttempt(id);
  expect(existsSync(folderOf(id))).toBe(false);
  expect(await entriesOf(id)).toMatchObject([{ type: "cut", text: expect.stringContaining("discarded") }]);
});

test("a transcript keeps its start and its end within its size, and old ones make room", async () => {
  vi.stubEnv("HAWSER_TRANSCRIPT_MAX_SIZE", "64KiB");
  const repo = newRepository();
  const bin = standIn("printf 'a%050000dz\\n' 0; seq 3000", SAYS.claude.answer());
  const big = await runAttempt({ with: "claude", prompt: "go", repo, bin });
  expect(filesOf(big.id).reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThanOrEqual(64 * 1024);
  const entries = await entriesOf(big.id);
  expect(entries[1]).toMatchObject({ text: expect.stringMatching(/^a0+\n\[hawser: \d+ bytes were not kept\]\n0+z$/) });
  const [cut, ...otherCuts] = entries.filter(({ type }) => type === "cut");
  expect([entries.length - 1 + cut.entries, otherCuts]).toEqual([3004, []]);
  expect(entries.slice(-3)).toMatchObject([{ text: "3000" }, { type: "result" }, { type: "end" }]);

  vi.stubEnv("HAWSER_TRANSCRIPT_QUOTA", "100KiB");
  const small = await attemptIn(repo, ":");
  expect(await entriesOf(big.id)).toMatchObject([{ type: "cut", text: expect.stringContaining("QUOTA") }]);
  utimesSync(filesOf(small.id)[0], 0, 0);
  const last = await attemptIn(repo, ":");
  expect(readdirSync(folderOf(""))).toEqual([last.id]);
});

test("a transcript that cannot be written costs only a warning", async () => {
  writeFileSync(folderOf("").slice(0, -1), "");
  expect(await attemptIn(newRepository(), ":")).toMatchObject({ answer: "done", warnings: [{ code: "LOG_FAILED" }] });
});
