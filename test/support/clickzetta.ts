// A stand-in for the ClickZetta service, on loopback. Its jobs go on when their client has gone.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { arrowResult, ONE } from "./clickzetta-results.js";

export const PASSWORD = 'pa55"w/rd-of-ann';
export const ACCESS_TOKEN = "czt-personal-access-token";
export const SIGNATURE = "Signature=presigned-secret";
const ROUTES = {
  "/clickzetta-portal/user/loginSingle": "login",
  "/lh/submitJob": "submit",
  "/lh/getJob": "poll",
  "/lh/cancelJob": "cancel",
};
const UNKNOWN = { status: { state: "FAILED", errorCode: "CZLH-60005", errorMessage: "job not found" } };

/** For `intercept`. */
export const HANG = () => new Promise(() => undefined);
export const respond = (body, status = 200, headers = {}) => ({ status, body, headers });
export const rejection = (errorCode, errorMsg = "no") => respond({ respStatus: { errorCode, errorMsg } });
export const DROP = { drop: true };

/**
 * Starts one for the current test. A job whose SQL has `sleep(SECONDS)` runs for that long, one with `no_such_table`
 * fails, and any other gives `server.result`, which is one row at first.
 */
export async function startClickZetta(options = {}) {
  const server = new ClickZettaServer(options);
  await server.listen();
  onTestFinished(() => server.close());
  return server;
}

export class ClickZettaServer {
  /** By id: `{ id, sql, desc, state, error, finish(state, error) }`. */
  jobs = new Map();
  /** Each has `route`, `headers` and `body`. */
  requests = [];
  tokens = new Set();
  /** `{ metadata, parts }`. With `presigned`, the parts are files to download. */
  result = arrowResult(ONE);
  presigned = false;
  /** How long a cancelled job stays `CANCELLING`. */
  cancellingMs = 0;
  #interceptors = [];
  #timers = new Set();
  #http;

  constructor({ instanceId = 7, expireTime = 0, tls = undefined } = {}) {
    Object.assign(this, { instanceId, expireTime });
    this.#http = tls ? createSecureServer(tls) : createServer();
    this.#http.on(
      "request",
      (request, response) => void this.#serve(request, response).catch(() => response.destroy()),
    );
  }

  async listen() {
    await once(this.#http.listen(0, "127.0.0.1"), "listening");
    this.port = this.#http.address().port;
    this.url = `clickzetta://ann:${encodeURIComponent(PASSWORD)}@127.0.0.1:${this.port}/shop?instance=acme&vcluster=small`;
  }

  close() {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#http.close();
    this.#http.closeAllConnections();
  }

  /**
   * Has `handle(request, serve)` answer the next `times` requests of a route. `serve()` does what the service would,
   * and resolves to its answer. `handle` gives an answer, or `DROP` to hang up.
   */
  intercept(route, handle, times = Infinity) {
    const interceptor = { route, handle, times };
    this.#interceptors.push(interceptor);
    return () => Object.assign(interceptor, { times: 0 });
  }

  seen = (route) => this.requests.filter((request) => request.route === route);
  states = () => [...this.jobs.values()].map(({ state }) => state);
  statements = () => [...this.jobs.values()].map(({ sql }) => sql);

  async #serve(incoming, response) {
    const route = incoming.method === "GET" ? "download" : ROUTES[incoming.url];
    const body = route === "download" ? undefined : camelCased(await json(incoming));
    const request = { route, url: incoming.url, headers: incoming.headers, body, response };
    this.requests.push(request);
    const interceptor = this.#interceptors.find((known) => known.route === route && known.times > 0);
    if (interceptor) interceptor.times--;
    const serve = async () => this.#answer(request);
    const answer = await (interceptor ? interceptor.handle(request, serve) : serve());
    if (answer.drop) return response.destroy();
    const raw = typeof answer.body === "string" || answer.body instanceof Uint8Array;
    response.writeHead(answer.status, answer.headers).end(raw ? answer.body : JSON.stringify(answer.body));
  }

  #answer({ route, url, headers, body }) {
    if (route === undefined) return respond("no such route", 404);
    if (route === "login") return this.#login(body);
    if (route === "download") {
      const [, id, index, query] = /^\/files\/(\w+)\/(\d+)\?(.*)$/.exec(url);
      return query === SIGNATURE ? respond(this.jobs.get(id).result.parts[index]) : respond("", 403);
    }
    if (!this.tokens.has(headers["x-clickzetta-token"]) || headers.instancename !== "acme") return respond("", 401);
    const { id, workspace, instanceId } = (body.jobDesc ?? body.getResultRequest ?? body).jobId;
    if (workspace !== "shop" || String(instanceId) !== String(this.instanceId)) return respond("wrong job id", 400);
    if (route === "submit") return this.#submit(id, body.jobDesc);
    const job = this.jobs.get(id);
    if (route === "poll") return respond(job ? this.#report(job) : UNKNOWN);
    if (job?.state === "RUNNING") {
      job.state = "CANCELLING";
      this.#after(this.cancellingMs, () => job.finish("CANCELLED", ["CZLH-60006", "cancelled by the user"]));
    }
    return respond({});
  }

  #login({ username, password, accessToken, instanceName }) {
    if (instanceName !== "acme") return respond({ code: 500, message: "No such element" });
    if (accessToken !== ACCESS_TOKEN && (username !== "ann" || password !== PASSWORD))
      return respond({ code: 8002, message: "wrong user name or password" });
    const token = `session-${randomBytes(12).toString("hex")}`;
    this.tokens.add(token);
    return respond({ code: 0, data: { token, instanceId: this.instanceId, userId: 1, expireTime: this.expireTime } });
  }

  async #submit(id, desc) {
    if (this.jobs.has(id)) return rejection("CZLH-60007", "job already exists");
    const sql = desc.sqlJob.query[0].replace(/\n;$/, "");
    const job = { id, sql, desc, state: "RUNNING", result: this.result, presigned: this.presigned };
    const over = new Promise((resolve) => {
      job.finish = (state, error) => {
        if (job.state === "RUNNING" || (job.state === "CANCELLING" && state === "CANCELLED"))
          resolve(Object.assign(job, { state, error }));
      };
    });
    this.jobs.set(id, job);
    const seconds = /^explain/i.test(sql) ? 0 : Number(/sleep\(([\d.]+)\)/.exec(sql)?.[1] ?? 0);
    const failure = sql.includes("no_such_table") && ["CZLH-42000", "table or view not found - no_such_table"];
    this.#after(seconds * 1000, () => (failure ? job.finish("FAILED", failure) : job.finish("SUCCEED")));
    if (desc.jobTimeoutMs)
      this.#after(desc.jobTimeoutMs, () => job.finish("FAILED", ["CZLH-60010", "killed by timeout"]));
    // A hundredth of the time that the service may take, so that polls come soon.
    await Promise.race([over, new Promise((resolve) => this.#after(desc.hybridPollingTimeout * 10, resolve))]);
    return respond(this.#report(job));
  }

  #report({ id, state, error: [errorCode, errorMessage] = [], result, presigned }) {
    const status = {
      jobId: { id, workspace: "shop", instanceId: String(this.instanceId) },
      state,
      errorCode,
      errorMessage,
    };
    if (!/^succeed/i.test(state)) return { status };
    const { metadata, parts } = result;
    const presignedUrls = parts.map((_, index) => `http://127.0.0.1:${this.port}/files/${id}/${index}?${SIGNATURE}`);
    const rows = presigned
      ? { location: { presignedUrls } }
      : { data: { data: parts.map((part) => Buffer.from(part).toString("base64")) } };
    return { status, resultSet: { metadata, ...rows } };
  }

  #after(ms, act) {
    if (ms === 0) act();
    else if (ms < 2 ** 31) this.#timers.add(setTimeout(act, ms));
  }
}

/** The service takes keys in either spelling. Hints are data. */
function camelCased(value) {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const camel = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const entries = Object.entries(value).map(([key, inner]) => [camel(key), key === "hint" ? inner : camelCased(inner)]);
  return Object.fromEntries(entries);
}
