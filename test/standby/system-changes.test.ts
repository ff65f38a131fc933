// The owner has mounts and a host name of its own here, so the machine's stay as they are.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchFolder, works } from "../support/outside.js";
import { startOwner } from "../support/owner.js";
import { bashAtGate, SOON } from "../support/standby.js";

const UNSHARE = ["unshare", "--mount", "--uts"];
const LOCALES = "/usr/lib/locale";
const SET_UP = `mkdir mounted; cp -r ${LOCALES}/C.utf8 locale; mount -t tmpfs none ${LOCALES}
  for file in ld.so.cache passwd; do cp /etc/$file .; mount --bind $file /etc/$file; done`;
/** Each line of input is a change to make. The owner then runs a script, and prints its output. */
const OWNER = `
  import { execSync } from "node:child_process";
  import { createInterface } from "node:readline";
  const sh = (script) => execSync(script, { stdio: "inherit" });
  sh(process.env.SET_UP);
  const shell = createShell();
  for (const _ of [1, 2]) await shell.run("true");
  for await (const line of createInterface(process.stdin)) {
    await eval(line);
    print((await shell.run("echo $$ $HOSTNAME $(umask)")).output.text);
  }
  await shell.close();`;

test.runIf(works(...UNSHARE) && existsSync(`${LOCALES}/C.utf8`))(
  "a waiting bash gives way to a fresh one after a change to a mount, the host name, the umask, a library or a locale",
  async () => {
    const env = { ...process.env, SET_UP, LANG: "C", LC_ALL: "C" };
    const owner = startOwner(OWNER, { wrapper: UNSHARE, cwd: scratchFolder(), env });
    const answers = () => owner.printed().split("\n").slice(0, -1);
    async function after(change: string) {
      const [{ pid }, count] = [await bashAtGate(owner.pid), answers().length];
      owner.stdin.write(`${change}\n`);
      await expect.poll(answers, SOON).toHaveLength(count + 1);
      const text = JSON.parse(answers()[count]);
      return { text, waited: text.split(/\s/).includes(`${pid}`) };
    }
    const fresh = (text = "") => ({ text: expect.stringContaining(text), waited: false });

    expect((await after('sh("true")')).waited).toBe(true);
    expect.soft(await after('sh("mount -t tmpfs none mounted")'), "mount").toEqual(fresh());
    expect.soft(await after('sh("hostname renamed")'), "host name").toEqual(fresh(" renamed "));
    expect.soft(await after("process.umask(0o057)"), "umask").toEqual(fresh(" 0057\n"));
    for (const file of ["ld.so.cache", "passwd", `${LOCALES}/locale-archive`])
      expect.soft(await after(`sh("echo >>${file}")`), file).toEqual(fresh());
    expect((await after('sh("true")')).waited).toBe(true);

    // Only the warning at bash's start shows that this locale was missing.
    expect(await after('process.env.LC_ALL = "xx_XX.utf8"')).toEqual(fresh("warning"));
    expect.soft((await after(`sh("cp -r locale ${LOCALES}/xx_XX.utf8")`)).text, "locale").not.toContain("warning");
    owner.stdin.end();
    expect(await owner.ended).toMatchObject({ code: 0, stderr: "" });
  },
);
