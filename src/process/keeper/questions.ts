import { TIMED_OUT, within } from "../../core/async.js";
import { type Members, NO_MEMBERS } from "../backend.js";
import type { TerminalModes } from "../terminal-modes.js";
import type { Connection } from "./connection.js";
import { encodeFrame, Frame } from "./frames.js";
import { SLACK_MS } from "./lost.js";

/** What the owner has asked a keeper about its command. */
export class Questions {
  readonly members = new Unanswered<Members>();
  readonly modes = new Unanswered<TerminalModes | undefined>();
  readonly extensions = new Unanswered<boolean>();

  askForMembers(connection: Connection | undefined): Promise<Members> {
    connection?.send(encodeFrame(Frame.list));
    return inTime(this.members.next());
  }

  askForModes(connection: Connection | undefined): Promise<TerminalModes | undefined> {
    connection?.send(encodeFrame(Frame.askModes));
    return this.modes.next();
  }

  /** Resolves to whether the timeout was extended. */
  askForMoreTime(connection: Connection | undefined, extraMs: number): Promise<boolean> {
    connection?.send(encodeFrame(Frame.extend, [extraMs]));
    return inTime(this.extensions.next());
  }

  /** Gives each open question the answer for a command that has ended. */
  close(): void {
    this.members.answerAll(NO_MEMBERS);
    this.modes.answerAll(undefined);
    this.extensions.answerAll(false);
  }
}

/** Questions of one kind, which the keeper answers in order. */
class Unanswered<Answer> {
  readonly #waiting: ((answer: Answer) => void)[] = [];

  next(): Promise<Answer> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  answer(answer: Answer): void {
    this.#waiting.shift()?.(answer);
  }

  answerAll(answer: Answer): void {
    for (const resolve of this.#waiting.splice(0)) resolve(answer);
  }
}

async function inTime<Answer>(question: Promise<Answer>): Promise<Answer> {
  const answer = await within(SLACK_MS, question);
  if (answer === TIMED_OUT) throw new Error(`the keeper did not answer within ${SLACK_MS} ms`);
  return answer;
}
