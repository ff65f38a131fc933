import type { Command, Env } from "../exec/types.js";
import { quoted } from "../process/wrapper.js";
import { gitHelperPath, gitHelperText, restoreGitHelper } from "../programs/files.js";

/** Makes a tool use `PAGER` instead of the pager in the tool's own config file. */
const USE_PAGER = `sh -c 'eval "\${PAGER:-cat}"'`;

/**
 * Switches off pagers, editors and password prompts, which nobody is there to answer. The defaults are in general
 * variables such as `PAGER`. More specific variables are removed or defer to those, so a command's own choice wins.
 */
export function quietEnv(): Env {
  return {
    ...gitHelperEnv(),
    PAGER: "cat",
    GH_PAGER: USE_PAGER,
    PSQL_PAGER: USE_PAGER,
    AWS_PAGER: USE_PAGER,
    MANPAGER: undefined,
    SYSTEMD_PAGER: undefined,
    // `true` acts as an editor that changes nothing.
    EDITOR: "true",
    VISUAL: undefined,
    GIT_TERMINAL_PROMPT: "0",
    // Without this variable, ssh would open the system's own dialog.
    SSH_ASKPASS: "false",
    SSH_ASKPASS_REQUIRE: undefined,
    GCM_INTERACTIVE: "never",
    GH_PROMPT_DISABLED: "1",
    PIP_NO_INPUT: "1",
    DEBIAN_FRONTEND: "noninteractive",
  };
}

/** Where the helper can have no file, it travels in a variable. Git takes no arguments for askpass, which then refuses. */
function gitHelperEnv(): Env {
  const path = gitHelperPath();
  const helper = path ? `/bin/sh ${quoted(path)}` : '/bin/sh -c "$HAWSER_GIT_HELPER" git-helper.sh';
  return {
    GIT_PAGER: `${helper} pager`,
    GIT_EDITOR: `${helper} editor`,
    GIT_SEQUENCE_EDITOR: `${helper} sequence-editor`,
    GIT_ASKPASS: path ?? "false",
    HAWSER_GIT_HELPER: path ? undefined : gitHelperText(),
  };
}

const PROGRAM_SETTING = /core\.(?:editor|pager|askpass)|sequence\.editor|pager\.[\w-]+/i;
/** `git config`, its flags, the name of such a setting, and the start of a value. */
const ASSIGNMENT = new RegExp(
  String.raw`\bconfig\b([^\n;&|]{0,200}?)\b(${PROGRAM_SETTING.source})['"]?[ \t]+(?!\d[<>])[^\s;&|)<>#]`,
  "gi",
);

/** The search can take 200 steps for each word, so the rest of a longer script is not searched. */
const MAX_SEARCHED = 1024 * 1024;

/** Lets git-helper.sh tell the git settings that a shell's commands made from the settings that existed before. */
export class GitSettings {
  readonly #since = Date.now();
  readonly #editors = new Set<string>();

  /** Returns the helper's variables for the shell's next command. */
  envFor(command: Command, inherited: Env): Env {
    // The shell already has the path, but the cache may have been deleted since.
    restoreGitHelper();
    // The command is checked later, when it is planned.
    const text = Array.isArray(command) ? command.join(" ") : String(command);
    return {
      // The command's start time, and each `SCOPE:NAME` that the command sets.
      HAWSER_GIT_OWN: /config/i.test(text) ? [Date.now(), ...this.#settingsIn(text)].join(" ") : `${Date.now()}`,
      // The shell's start time, and each editor that its commands have set in a repository's config.
      HAWSER_GIT_EARLIER: this.#editors.size > 0 ? [this.#since, ...this.#editors].join(" ") : `${this.#since}`,
      HAWSER_GIT_INHERITED: inheritedSettings(inherited),
    };
  }

  #settingsIn(text: string): string[] {
    const assigned = [...text.slice(0, MAX_SEARCHED).matchAll(ASSIGNMENT)].flatMap(([, flags = "", name = ""]) =>
      /--get|--unset/.test(flags) ? [] : `${/--(global|system)/.exec(flags)?.[1] ?? "local"}:${name.toLowerCase()}`,
    );
    for (const setting of assigned) if (/^local:.*\.editor$/.test(setting)) this.#editors.add(setting);
    const ownFiles = ["global", "system"].filter((scope) => text.includes(`GIT_CONFIG_${scope.toUpperCase()}=`));
    return [...new Set(assigned), ...ownFiles.map((scope) => `${scope}:all`)];
  }
}

/** The editors, pagers and askpass programs in the owner's environment, as `GIT_CONFIG_PARAMETERS` spells them. */
function inheritedSettings(env: Env): string | undefined {
  if (env.GIT_CONFIG_COUNT === undefined && env.GIT_CONFIG_PARAMETERS === undefined) return undefined;
  const settings: string[] = [];
  for (let at = 0; at < Number(env.GIT_CONFIG_COUNT) && env[`GIT_CONFIG_KEY_${at}`]; at++)
    settings.push(quoted(`${env[`GIT_CONFIG_KEY_${at}`]}=${env[`GIT_CONFIG_VALUE_${at}`]}`));
  settings.push(env.GIT_CONFIG_PARAMETERS ?? "");
  return settings.filter((setting) => PROGRAM_SETTING.test(setting)).join(" ") || undefined;
}
