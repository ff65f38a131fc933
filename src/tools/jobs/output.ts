// The ways to show a job's output. Each way adds a note about any output that it leaves out.
import type { Job, JobStatus, Page } from "../../exec/job-types.js";
import { jsonBytes } from "../../output/json-size.js";
import { messagesOf } from "../phrases.js";
import { outputRoom } from "../size.js";
import type { ToolCall } from "../tool.js";
import { unreadOutput } from "./log.js";
import { type ReportPart, statePart } from "./report.js";
import { screenPart } from "./screen.js";

const MAX_MATCHES = 50;

/** Shows a running terminal's screen, or else the unread output, and then the job's state. */
export async function updateParts(
  call: ToolCall,
  job: Job,
  status: JobStatus,
  screen: boolean | "new rows" = status.pty && status.running,
): Promise<ReportPart[]> {
  const { session } = call;
  const room = outputRoom(call);
  const output = screen
    ? await screenPart(session, job, screen === "new rows" ? room : undefined)
    : (await unreadOutput(session, job, room)).part;
  return [output, await statePart(session, job, status)];
}

/** Shows the log as it is, with nothing folded. */
export async function pagePart(call: ToolCall, job: Job, status: JobStatus, from: number): Promise<ReportPart> {
  const { text, cursor, missedBytes, warnings } = await readFitting(job, from, outputRoom(call));
  call.session.markShown(job, cursor);
  const truncated = cursor > from && cursor < status.bytes;
  const notes = [...describeMissed(missedBytes), ...messagesOf(warnings)];
  if (truncated) notes.push(`${status.bytes - cursor} more bytes follow. Continue from cursor ${cursor}.`);
  else notes.push(`The output ends at cursor ${cursor}.`);
  return { output: text, cursor, truncated, missedBytes, notes };
}

async function readFitting(job: Job, cursor: number, room: number): Promise<Page> {
  for (let maxBytes = room; ; ) {
    const page = await job.read({ cursor, maxBytes });
    const size = jsonBytes(page.text);
    if (size <= room || maxBytes === 0) return page;
    maxBytes = Math.floor((maxBytes * room) / size);
  }
}

export async function searchPart(call: ToolCall, job: Job, pattern: string | RegExp, from = 0): Promise<ReportPart> {
  const found = await job.search(pattern, { cursor: from, maxMatches: MAX_MATCHES, signal: call.signal });
  const lines = found.matches.map(({ cursor, text }) => `${cursor}: ${text}\n`);
  let bytesLeft = outputRoom(call);
  const shown = lines.filter((line, index) => {
    bytesLeft -= jsonBytes(line);
    return bytesLeft >= 0 || index === 0;
  });
  const cursor = found.matches[shown.length]?.cursor ?? found.cursor;
  const truncated = found.more || shown.length < lines.length;
  const summary = shown.length === 0 ? "No line matches." : "The number before each line is its cursor for job_read.";
  const notes = [...describeMissed(found.missedBytes), summary, ...messagesOf(found.warnings)];
  if (truncated) notes.push(`For more matches, search again from cursor ${cursor}.`);
  return { output: shown.join(""), cursor, truncated, missedBytes: found.missedBytes, notes };
}

function describeMissed(bytes: number): string[] {
  return bytes > 0 ? [`The first ${bytes} bytes are no longer kept.`] : [];
}
