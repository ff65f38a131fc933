// Assertion 4: output arrived whole and in order, or was flagged as cut.
import { existsSync, readFileSync } from "node:fs";
import { FIRST_LINE, LINE_BYTES, PIECES } from "../scripts.js";

const NOTICE = /\[hawser: (\d+) of (\d+) bytes omitted;.*\]\n/;
let known = Buffer.alloc(0);

function numbered(lines) {
  const have = known.length / LINE_BYTES;
  const more = Array.from({ length: Math.max(lines - have, 0) }, (_, at) => `${FIRST_LINE + have + at}\n`);
  if (more.length > 0) known = Buffer.concat([known, Buffer.from(more.join(""))]);
  return known.subarray(0, lines * LINE_BYTES);
}

const isAt = (whole, part, offset) =>
  offset >= 0 && whole.subarray(offset, offset + part.length).equals(Buffer.from(part));

/** With no report, the owner was killed: what it had seen must still be in order. */
export function checkOutput(round, work, report) {
  if (!work.lines && !work.rows && work.kind !== "attempt") return;
  const fail = (text) => round.fail(4, `${work.name} (${report?.cause}): ${text}`);
  const observed = readFileSync(`${round.stage.folderOf(work)}/observed`);
  const reads = work.kind === "local" ? (report?.reads ?? round.owner.heard("wrote", work).length + 1) : 1;
  const whole =
    work.kind === "attempt"
      ? Buffer.from(Array.from({ length: PIECES }, (_, piece) => `${piece}\n`).join(""))
      : Buffer.concat(Array(reads).fill(numbered(work.lines ?? work.rows)));
  if (!isAt(whole, observed, 0)) fail(`the observer's ${observed.length} bytes are not the start of the output`);
  const observerFailed = round.owner.heard("observer failed", work).length > 0;
  if (report?.cause === "done" && observed.length < whole.length)
    fail(`the observer got ${observed.length} of ${whole.length} bytes`);
  const cursor = checkPages(round, work, whole, fail);
  if (!report?.output) return;

  const { output, warnings } = report;
  const written = Number(round.stage.marks(work, "lines").at(-1) ?? 0) * LINE_BYTES;
  // What was in a killed keeper's hands is gone, and this warning says so.
  if (output.bytes < written && !warnings.includes("KEEPER_LOST"))
    fail(`${written} bytes were written, and ${output.bytes} came`);
  const came = whole.subarray(0, output.bytes);
  if (output.bytes > whole.length) fail(`${output.bytes} bytes came, of ${whole.length}`);
  // An observer ends with the client that passed it.
  const isObserved = work.name !== "detached" && !observerFailed;
  if (observed.length !== output.bytes && isObserved && !warnings.includes("OBSERVER_ABANDONED")) {
    fail(`the observer got ${observed.length} of ${output.bytes} bytes`);
  }
  const [readFailure] = round.owner.heard("read failed", work);
  if (work.asJob && cursor !== output.bytes)
    fail(`reading ended at ${cursor} of ${output.bytes} bytes: ${readFailure?.message}`);
  checkText(output, came, fail);
  if (output.truncated) checkSpill(round, work, output, came, fail);
}

function checkPages(round, work, whole, fail) {
  let at = 0;
  for (const { text, cursor, missedBytes } of round.stage.marks(work, "pages").map((line) => JSON.parse(line))) {
    if (missedBytes > 0) round.notes.add("a job's reader was told of missed bytes");
    if (at + missedBytes + text.length !== cursor || !isAt(whole, text, at + missedBytes)) {
      fail(`the page from ${at} to ${cursor} is wrong, with ${missedBytes} bytes flagged as missed`);
    }
    at = cursor;
  }
  return at;
}

function checkText({ text, truncated }, came, fail) {
  if (!truncated)
    return text === came.toString() || fail("the text differs from the output, and is not flagged as cut");
  const [head, omitted, total, tail] = text.split(NOTICE);
  const fits = tail !== undefined && isAt(came, head, 0) && isAt(came, tail, came.length - tail.length);
  if (!fits || Number(total) !== came.length || head.length + Number(omitted) + tail.length !== came.length) {
    fail("the cut text is not the output's head, a true notice and its tail");
  }
}

function checkSpill(round, work, { path, spillCapped, spillError }, came, fail) {
  if (spillError) {
    const action = { ENOSPC: "disk", EMFILE: "descriptors" }[spillError.errno];
    round.notes.add(`a spill file failed with ${spillError.errno}`);
    return round.landed.some((fault) => fault.action === action) || fail(`no spill file: ${spillError.message}`);
  }
  // The files of a killed owner or host go with it.
  const spill = path && readIfThere(path);
  if (!spill)
    return round.killed("owner") || round.killed("host") || fail("the text is cut, and there is no spill file");
  const offset = spillCapped && work.asJob ? came.length - spill.length : 0;
  if (!isAt(came, spill, offset) || spill.length !== (spillCapped ? work.maxSpillBytes : came.length)) {
    fail(`the spill file's ${spill.length} bytes are not those of the output's ${came.length}`);
  }
}

const readIfThere = (path) => existsSync(path) && readFileSync(path);
