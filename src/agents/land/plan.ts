import { HawserError } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import {
  abortSignal,
  callback,
  checked,
  checkNames,
  invalid,
  period,
  systemText,
  timeout,
  wholeNumber,
} from "../../core/validate.js";
import { checkIncludeLimits } from "../../git/include.js";
import { notify } from "../../output/observer.js";
import { RESUME_NAMES } from "../attempts/attempt.js";
import type { AttemptRecord } from "../attempts/record.js";
import { planAgent } from "../plan.js";
import type { LandEvent, LandOptions } from "./types.js";

export const DEFAULT_MAX_TRIES = 3;
export const DEFAULT_LAND_WAIT_MS = 60 * 60 * 1000;
const SETTING_NAMES = ["setup", "checkTimeoutMs", "maxIncludeBytes", "maxIncludeFiles"] as const;
const NAMES = [
  ...SETTING_NAMES,
  "onto",
  "check",
  "message",
  "resolve",
  "maxTries",
  "waitMs",
  "env",
  "redact",
  "signal",
  "onEvent",
];

/** Throws to refuse a landing that would change `paths`. It is called before any of the merged code runs. */
export type LandGuard = (checkout: string | undefined, paths: string[]) => void;

export type LandPlan = ReturnType<typeof planLanding>;

/** Checks every option and fills in the defaults. */
export function planLanding(options: LandOptions, guard?: LandGuard) {
  checkNames("option", options, NAMES);
  const { onto, check, message, setup, resolve = false, env } = options;
  for (const [name, text] of Object.entries({ onto, message, setup, check: check === false ? undefined : check })) {
    if (text !== undefined && systemText(name, text).trim() === "")
      throw invalid(name, "a text that is not empty", text);
  }
  if (typeof resolve !== "boolean") {
    const names = RESUME_NAMES.filter((name) => !["prompt", "signal", "onEvent"].includes(name));
    checkNames("option of resolve", checked("resolve", resolve, is.object), names);
  }
  timeout("checkTimeoutMs", options.checkTimeoutMs, Infinity);
  checkIncludeLimits(options);
  // The check gets the variables and hides the secrets in the same way as an agent does.
  const { redact, observerTimeoutMs } = planAgent({ with: "claude", prompt: "land", env, redact: options.redact });
  const onEvent = callback("onEvent", options.onEvent);
  const given = SETTING_NAMES.flatMap((name) => (options[name] === undefined ? [] : [[name, options[name]]]));
  return {
    guard,
    onto,
    check,
    message,
    resolve: resolve && { env, redact: options.redact, ...(resolve === true ? undefined : resolve) },
    settings: Object.fromEntries(given) as AttemptRecord["settings"],
    maxTries: wholeNumber("maxTries", options.maxTries ?? DEFAULT_MAX_TRIES, 1, Infinity),
    waitMs: period("waitMs", options.waitMs, DEFAULT_LAND_WAIT_MS),
    env,
    redact,
    signal: abortSignal(options.signal),
    emit: (event: LandEvent) => notify(onEvent, event, observerTimeoutMs),
  };
}

export function checkScriptOf({ check }: LandPlan, record: AttemptRecord): string | undefined {
  if (check !== undefined) return check || undefined;
  if (record.settings.check !== undefined || !record.check) return record.settings.check;
  const message = `The check of attempt ${record.id} was not stored, because it holds a secret. Give it again with --check, or land with --no-check.`;
  throw new HawserError("INVALID_OPTION", message);
}
