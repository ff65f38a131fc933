import { randomUUID } from "node:crypto";
import { inTurns, type Steps, sliceEnd, TURN_BYTES } from "../../output/in-turns.js";
import { EncodedResult } from "../peer.js";

/** Turning 64 MiB of text into JSON in one go would hold up the other clients for half a second. */
export async function encodeInTurns(result: unknown): Promise<EncodedResult> {
  return new EncodedResult(await inTurns(encodeInSteps(result ?? null)));
}

function* encodeInSteps(value: unknown): Steps<Buffer[]> {
  const placeholder = randomUUID();
  const longTexts: string[] = [];
  const outline = JSON.stringify(value, (_, field: unknown) => {
    if (typeof field !== "string" || field.length <= TURN_BYTES) return field;
    longTexts.push(field);
    return placeholder;
  });
  const parts: Buffer[] = [];
  for (const [at, between] of outline.split(placeholder).entries()) {
    parts.push(Buffer.from(between));
    const text = longTexts[at] ?? "";
    for (let from = 0, to = 0; from < text.length; from = to) {
      yield;
      to = sliceEnd(text, from + TURN_BYTES);
      parts.push(Buffer.from(JSON.stringify(text.slice(from, to))).subarray(1, -1));
    }
  }
  return parts;
}
