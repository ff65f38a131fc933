import { afterStop, type TreeEnd, type TreeLeftover, unconfirmed } from "../backend.js";
import { whyTreeRemains } from "../hidepid.js";
import { Frame, type Payload } from "./frames.js";
import { decodeDenial, decodeLeftover, type Report } from "./messages.js";

/** Collects what a keeper sends ahead of its report: the leftovers, the refusals, the shell's state and the unread input. */
export class Account {
  readonly leftovers: TreeLeftover[] = [];
  readonly #stateChunks: Buffer[] = [];
  readonly #denials: ReturnType<typeof decodeDenial>[] = [];
  #unreadBytes = 0;

  /** Passes over any other frame. */
  onFrame(type: number, payload: Payload): void {
    if (type === Frame.leftover) this.leftovers.push(decodeLeftover(payload));
    else if (type === Frame.denial) this.#denials.push(decodeDenial(payload));
    else if (type === Frame.unread) this.#unreadBytes = payload.number();
    else if (type === Frame.state) this.#stateChunks.push(Buffer.from(payload.rest()));
  }

  /** Adds what was collected to the end that a report gives. */
  complete({ end, empty, leftoverCount }: Report): TreeEnd {
    const named = this.leftovers.filter(({ fate }) => fate !== "survived");
    const survivors = this.leftovers.filter(({ fate }) => fate === "survived");
    if (this.leftovers.length > 0) end.leftovers = end.held ? named : afterStop(named, survivors);
    end.unreadBytes = this.#unreadBytes;
    if (this.#stateChunks.length > 0) end.state = Buffer.concat(this.#stateChunks);
    for (const { denial, warning } of this.#denials.splice(0)) {
      if (denial) end.denials = [...(end.denials ?? []), denial];
      if (warning) end.warnings.push(warning);
    }
    if (leftoverCount > named.length) {
      const message = `Only ${named.length} of ${leftoverCount} leftovers are listed.`;
      end.warnings.push({ code: "LEFTOVERS_UNLISTED", message });
    }
    if (!end.held && !empty) end.warnings.push(unconfirmed(whyTreeRemains(survivors)));
    return end;
  }
}
