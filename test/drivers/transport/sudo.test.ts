import { expect, it } from "vitest";
import { type HostSettings, hostOf } from "./support/inventory.js";
import { Sandbox } from "./support/sandbox.js";

function local(env: NodeJS.ProcessEnv, settings: HostSettings = {}) {
  const sandbox = new Sandbox();
  Object.assign(sandbox.env, env);
  return { sandbox, transport: sandbox.open(hostOf("w1", { connection: "local", ...settings })) };
}

it("uses sudo even when become is false, but not for a root login", async () => {
  expect((await local({}, { become: false }).transport.exec("id -u")).stdout).toBe("0\n");
  const { sandbox, transport } = local({ TEST_UID: "0" }, { become: true });
  await transport.exec(":");
  expect(sandbox.read("sudo.log")).toBe("");
});

it("keeps the password, script and input off sudo's command line", async () => {
  const { sandbox, transport } = local({ TEST_SUDO_PASSWORD: "hunter2" }, { becomePassword: "hunter2" });
  expect((await transport.exec("cat # private", { stdin: "private" })).stdout).toBe("private");
  expect(sandbox.read("sudo.log")).toContain("-S");
  expect(sandbox.read("sudo.log")).not.toMatch(/hunter2|private/);
});

it("does not send a password that sudo has not asked for", async () => {
  const { transport } = local({}, { becomePassword: "hunter2" });
  expect(await transport.exec("cat", { stdin: "input" })).toEqual({ code: 0, stdout: "input", stderr: "" });
});

it("tries a wrong password only once", async () => {
  const { sandbox, transport } = local({ TEST_SUDO_PASSWORD: "right" }, { becomePassword: "wrong" });
  const refused = () =>
    expect(transport.exec(":")).rejects.toMatchObject({ fault: "sudo", message: "w1: sudo refused the password" });
  await Promise.all([refused(), refused(), refused()]);
  await refused();
  expect(sandbox.read("failures.log")).toBe("wrong\n");
});

it.each([
  [{ TEST_SUDO_PASSWORD: "x" }, "w1: sudo needs a password", "-K"],
  [
    { TEST_SUDO_ERROR: "sudo: sorry, you must have a tty to run sudo" },
    "w1: sudo insists on a terminal (requiretty)",
    "!requiretty",
  ],
  [{ TEST_SUDO_ERROR: "ops is not in the sudoers file." }, "w1: sudo refused to run a shell as root", "sudoers"],
])("explains %j", async (env, message, fix) => {
  await expect(local(env).transport.exec(":")).rejects.toMatchObject({
    fault: "sudo",
    message,
    fix: expect.stringContaining(fix),
  });
});
