// Temporal over TLS. temporal.test.ts runs these tests, so that they need no server of their own.
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { listRuns } from "../../src/entries/pipelines.js";
import { newRepository, put } from "../support/agents.js";
import { makeCertificates, OPENSSL } from "../support/certificates.js";
import { hawser, hawserJson } from "../support/jobs.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { startWorker } from "../support/temporal.js";
import { startTlsProxy } from "../support/temporal-tls.js";

const API_KEY = "temporal-key-5ecret";

export function tlsTests(serverAddress, history) {
  test.skipIf(!OPENSSL)(
    "a client and a worker use TLS, keep their keys, and say why TLS fails",
    { timeout: 90_000 },
    async () => {
      const [certs, folder] = [makeCertificates(), scratchFolder()];
      const { address, stop } = await startTlsProxy(serverAddress(), certs, API_KEY);
      let [worker] = [];
      onTestFinished(async () => {
        await worker?.stop("SIGKILL");
        stop();
        rmSync(certs, { recursive: true });
      });
      const key = readFileSync(`${certs}/client.key`, "utf8");
      const tls = {
        serverCaCertPath: `${certs}/ca.crt`,
        clientCertPath: `${certs}/client.crt`,
        clientKeyPath: `${certs}/client.key`,
      };

      // A refused client waits for its deadline, so the refusals run beside the rest.
      const refused = async (changes, more = {}) => {
        const { code, message } = await failureOf(
          listRuns({ temporal: { address, apiKey: API_KEY, tls: { ...tls, ...changes }, ...more } }),
        );
        return `${code} ${message}`;
      };
      const untrusted = /^ENGINE_UNAVAILABLE .* its certificate is not trusted \(.+\)\. .* --tls-ca-path\.$/;
      const wrongCa = hawserJson(["pipeline", "worker", "--temporal", address, "--tls-ca-path", `${certs}/other.crt`]);
      const refusals = [
        [wrongCa.then(({ error }) => `${error.code} ${error.message}`), untrusted],
        [refused({ serverCaCertPath: `${certs}/other.crt` }), untrusted],
        [refused({ serverName: "wrong.test" }), /certificate is not for wrong\.test.*--tls-server-name/],
        [refused({ clientCertPath: undefined, clientKeyPath: undefined }), /may need a client certificate/],
        [refused({}, { apiKey: "another-key" }), /^ENGINE_UNAVAILABLE .*wrong API key/],
        [refused({}, { address: serverAddress() }), /does not use TLS/],
        [refused({ clientKeyPath: undefined }), /^INVALID_OPTION A client certificate needs its key/],
        [refused({ clientKeyPath: `${certs}/other.key` }), /^INVALID_OPTION .*does not belong/],
        [refused({ clientKeyPath: `${certs}/locked.key` }), /^INVALID_OPTION .*locked\.key.*without a password/],
        [refused({ clientKeyPath: key }), /^INVALID_OPTION [^\n]*must be a file's path[^\n]*$/],
        [refused({ serverCaCertPath: `${certs}/none` }), /^INVALID_OPTION .*none \(--tls-ca-path\) cannot be read/],
      ];

      worker = await startWorker(
        { address, taskQueue: "tls" },
        {
          TEMPORAL_API_KEY: API_KEY,
          TEMPORAL_TLS_SERVER_CA_CERT_PATH: tls.serverCaCertPath,
          TEMPORAL_TLS_CLIENT_CERT_PATH: tls.clientCertPath,
          TEMPORAL_TLS_CLIENT_KEY_DATA: key,
          TEMPORAL_TLS_SERVER_NAME: "db.test",
        },
      );
      const run = `echo "[$TEMPORAL_API_KEY$TEMPORAL_TLS_CLIENT_KEY_DATA]"; cat ${folder}/key; sed -n 2p ${tls.clientKeyPath}`;
      put(folder, {
        key: `${API_KEY}\n`,
        "p.yaml": JSON.stringify({ repo: newRepository(), steps: [{ name: "s", run }] }),
      });
      const flags = ["--temporal", address, "--task-queue", "tls", "--tls-ca-path", tls.serverCaCertPath];
      flags.push("--tls-cert-path", tls.clientCertPath, "--tls-key-path", tls.clientKeyPath);
      const env = { TEMPORAL_API_KEY: API_KEY };
      const result = await hawserJson(["pipeline", "run", `${folder}/p.yaml`, "--id", "tls", ...flags], env);
      expect(result).toMatchObject({ code: 0, status: "passed" });
      // The record names the certificates, so the log comes from the worker without any flag.
      expect((await hawser(["pipeline", "logs", "tls", "s"], env)).stdout).toBe("[]\n[redacted]\n[redacted]\n");

      const secrets = [API_KEY, key.split("\n")[1]];
      const seen = [await history("tls"), worker.log(), readFileSync(`/proc/${worker.pid}/cmdline`, "utf8")].join();
      expect(secrets.filter((secret) => seen.includes(secret))).toEqual([]);
      const patterns = secrets.flatMap((secret) => ["-e", secret]);
      expect(spawnSync("grep", ["-rlF", ...patterns, process.env.HAWSER_HOME, worker.home]).stdout.toString()).toBe("");
      for (const [message, expected] of refusals) expect(await message).toMatch(expected);
    },
  );
}
