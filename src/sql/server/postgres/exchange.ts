import { isUtf8 } from "node:buffer";
import type { Connection, FieldDef, Submittable } from "pg";
import { deferred } from "../../../core/async.js";
import { HawserError } from "../../../core/errors.js";
import type { Value } from "../../types.js";
import type { RunningStatement } from "../driver.js";
import { RowQueue } from "../row-queue.js";
import { describeFields, same, type TypeNames } from "./columns.js";
import type { PostgresConnection } from "./connection.js";
import { isServerError, type ServerMessage, warningOf } from "./errors.js";
import { tapRows } from "./messages.js";

const ALREADY_IN_TRANSACTION = "25001";

export interface ExchangeRequest {
  /** hawser's own statements around the user's. They go in the same packet, and so cost no round trip. */
  before: string[];
  sql: string;
  values: (string | Buffer | null)[];
  after: string[];
  /** Whether the server only parses and analyses the statement, without running it. */
  parseOnly?: boolean;
}

/**
 * Runs one statement through the extended protocol, which refuses a text with two. pg calls the `handle` methods. pg's
 * own query class is not used, because it keeps all rows and rounds values.
 */
export class Exchange implements Submittable {
  /** The last row that a statement of `after` returned. */
  trailingRow: (string | null)[] | undefined;
  /** Whether the user's statement is of a kind that returns rows. */
  hasColumns = false;
  readonly #done = deferred<string>();
  readonly #request: ExchangeRequest;
  readonly #connection: PostgresConnection;
  readonly #run: RunningStatement | undefined;
  readonly #typeNames: TypeNames;
  readonly #rows: RowQueue;
  #decoders: ((text: string) => Value)[] = [];
  #completed = 0;
  #tag = "";
  #refusal: HawserError | undefined;

  constructor(request: ExchangeRequest, connection: PostgresConnection, typeNames: TypeNames, run?: RunningStatement) {
    this.#request = request;
    this.#connection = connection;
    this.#typeNames = typeNames;
    this.#run = run;
    this.#rows = new RowQueue(run, connection.socket);
  }

  /** Resolves to the command's tag, such as `INSERT 0 3`, once the server is ready for more. */
  send(): Promise<string> {
    this.#connection.onNotice = (notice) => this.#handleNotice(notice);
    this.#connection.client.query(this);
    return this.#done.promise;
  }

  submit(connection: Connection): void {
    const { before, sql, values, after, parseOnly } = this.#request;
    const send = (text: string, isUsers: boolean) => {
      connection.parse({ text, name: "", types: [] }, true);
      // The answer tells the types of the parameters.
      if (isUsers && parseOnly) return connection.describe({ type: "S" }, true);
      connection.bind({ values: isUsers ? values : [] }, true);
      if (isUsers) connection.describe({ type: "P" }, true);
      connection.execute({}, true);
    };
    connection.stream.cork();
    for (const text of before) send(text, false);
    send(sql, true);
    for (const text of after) send(text, false);
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    if (this.#request.parseOnly) return;
    const { columns, decoders } = describeFields(fields, this.#typeNames, this.#run?.notices);
    this.#decoders = decoders;
    this.hasColumns = true;
    this.#run?.columns(columns);
    if (this.#run?.takesWireRows && columns.length > 0) this.#passWireRows(this.#run);
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    if (this.#completed > this.#request.before.length || this.#request.parseOnly) this.trailingRow = fields;
    if (this.trailingRow !== undefined || this.#run?.full !== false) return;
    const row: Value[] = fields;
    for (const [index, decode] of this.#decoders.entries()) {
      const text = fields[index];
      if (typeof text === "string") row[index] = decode(text);
    }
    this.#rows.add(row);
  }

  /** `COPY … TO STDOUT` gives a row for each of its messages. */
  handleCopyData({ chunk }: { chunk: Buffer }): void {
    if (this.#decoders.length === 0) this.#run?.columns([{ name: "copy", type: "text", kind: "text" }]);
    this.#decoders = [(text) => text.replace(/\n$/, "")];
    const refusal = "COPY in binary format cannot be shown as rows. Use a SELECT.";
    if (isUtf8(chunk)) this.handleDataRow({ fields: [chunk.toString()] });
    else this.#refusal ??= new HawserError("QUERY_FAILED", refusal);
  }

  handleCopyInResponse(connection: Connection): void {
    this.#refusal = new HawserError("QUERY_FAILED", "COPY FROM STDIN is not supported. Use INSERT, or psql's \\copy.");
    (connection as Connection & { sendCopyFail(reason: string): void }).sendCopyFail("hawser sends no data");
    // The server ignored the first Sync while it waited for data.
    connection.sync();
  }

  handleCommandComplete({ text }: { text: string }): void {
    tapRows(this.#connection.socket);
    if (this.#completed++ === this.#request.before.length) this.#tag = text;
  }

  handleEmptyQuery(): void {
    this.#completed++;
  }

  handleReadyForQuery(): void {
    this.#run?.jobEnded();
    this.#finish(() => (this.#refusal ? this.#done.reject(this.#refusal) : this.#done.resolve(this.#tag)));
  }

  /** After an error the server becomes ready again or hangs up, and only then is the session's state known. */
  handleError(error: unknown, connection: Connection): void {
    tapRows(this.#connection.socket);
    const fail = () => {
      connection.off("readyForQuery", fail).off("end", fail);
      this.#finish(() => this.#done.reject(this.#refusal ?? error));
    };
    // A pooler that lost its server reports class 08, and the statement may still be running on the server.
    if (isServerError(error) && (error.severity !== "FATAL" || !error.code.startsWith("08"))) this.#run?.jobEnded();
    if (isServerError(error) && this.#connection.usable) connection.on("readyForQuery", fail).on("end", fail);
    else fail();
  }

  /** Hands over the rows undecoded, until the statement ends. */
  #passWireRows(run: RunningStatement): void {
    const { socket } = this.#connection;
    const decoders = this.#decoders.map((decode) => (decode === same ? undefined : decode));
    tapRows(socket, (messages, count) => {
      const busy = run.rows({ messages, count, decoders });
      if (!busy) return;
      socket.pause();
      void busy.then(() => socket.resume());
    });
  }

  /** Drops the notices of hawser's own statements. Notices after the last statement come from deferred triggers. */
  #handleNotice(notice: ServerMessage): void {
    const { before, after, sql, parseOnly } = this.#request;
    const isOurs = this.#completed !== before.length && this.#completed <= before.length + after.length;
    const isInOurTransaction = before.length > 0 && after.length > 0;
    if (isOurs || parseOnly || (isInOurTransaction && notice.code === ALREADY_IN_TRANSACTION)) return;
    this.#run?.notices.add(warningOf(notice, sql));
  }

  #finish(settle: () => void): void {
    this.#connection.onNotice = undefined;
    void this.#rows.drain().then(settle);
  }
}
