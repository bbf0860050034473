import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { runAnsible } from "../../../src/drivers/admin/ansible.js";
import { loadInventory } from "../../../src/index.js";

/** Prints each argument, and then the file that it names. */
const ECHO = 'for arg; do echo "arg $arg"; file=${arg##*[=@]}; [ ! -f "$file" ] || { cat "$file"; echo; }; done';

function folder(files: Record<string, string>) {
  const cwd = mkdtempSync(join(tmpdir(), "kuberoll-ansible-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), name.startsWith("bin/") ? `#!/bin/sh\n${content}\n` : content, {
      mode: name.startsWith("bin/") ? 0o755 : 0o644,
    });
  }
  return { cwd, env: { PATH: `${cwd}/bin:/usr/bin:/bin`, HOME: cwd } };
}

async function called(files: Record<string, string>, options: object = {}, call: object = {}) {
  const where = folder({ "prod/hosts": "w1\n", ...files });
  const inventory = await loadInventory({ sources: ["prod/hosts"], ...where, ...options });
  const result = await runAnsible({
    handover: inventory.handover("w1"),
    args: ["site.yml"],
    extraVars: {},
    environment: {},
    ...call,
  });
  return { ...result, ...where, args: result.stdout.split("\n").filter((line) => line.startsWith("arg ")) };
}

it("hands over the inventory, -e and the credentials, with no secret in an argument and none left behind", async () => {
  const options = {
    extraVars: ['token="s3cret 1"', "{count: 2}", "@more.yml"],
    vaultPassword: "s3cret 2",
    defaults: { user: "ops", password: "s3cret 3", becomePassword: "s3cret 4", sshArgs: "-J s3cret" },
  };
  const files = { "bin/ansible-playbook": `${ECHO}; echo "$ANSIBLE_SSH_COMMON_ARGS"`, "more.yml": "more: 1" };
  const { stdout, args, cwd } = await called(files, options, {
    extraVars: { note: ["{{ text }}", 1], unset: undefined },
  });
  expect(args.join()).not.toContain("s3cret");
  expect(args).toEqual(expect.arrayContaining([`arg --inventory=${cwd}/prod/hosts`, "arg --user=ops", "arg site.yml"]));
  expect(stdout.split("\n").filter((line) => line && !line.startsWith("arg "))).toEqual([
    "w1",
    '{"token":"s3cret 1"}',
    "{count: 2}",
    "more: 1",
    '{"note": [!unsafe "{{ text }}", 1]}',
    "s3cret 2",
    "s3cret 3",
    "s3cret 4",
    "-J s3cret",
  ]);
  expect(existsSync(args.find((arg) => arg.includes("--vault-id"))?.replace(/.*@/, "") ?? "/")).toBe(false);
});

it("lets Ansible find the group_vars of the current folder", async () => {
  const { stdout } = await called({
    "bin/ansible-playbook": 'cat "$(dirname "${2#*=}")/group_vars/all.yml"',
    "group_vars/all.yml": "site: north",
  });
  expect(stdout).toBe("site: north");
});

it("lists the hosts of a kind cluster for it", async () => {
  const docker = 'case "$*" in *role=worker*) echo demo-worker ;; esac';
  const { stdout } = await called({ "bin/ansible-playbook": ECHO, "bin/docker": docker }, { sources: ["kind:demo"] });
  expect(JSON.parse(stdout.split("\n")[1])).toEqual({
    kube_node: { hosts: { "demo-worker": { ansible_connection: "docker" } } },
  });
});

it("tells a missing Ansible, and one that was stopped, by their codes", async () => {
  expect((await called({}, {}, { environment: { PATH: "/nonexistent" } })).code).toBe(127);
  expect((await called({ "bin/ansible-playbook": "exec sleep 600" }, {}, { timeoutMs: 50 })).code).toBe(124);
});

it("stops Ansible and removes its files once kuberoll is gone", async () => {
  const { cwd, env } = folder({ "bin/ansible-playbook": "echo begun; exec sleep 600", "private/password": "x" });
  const script = new URL("../../../src/drivers/admin/ansible.sh", import.meta.url).pathname;
  const child = spawn("/bin/sh", [script, join(cwd, "private")], { env, detached: true });
  await once(child.stdout, "data");
  expect(readFileSync(join(cwd, "private/password"), "utf8")).toBe("x");
  child.stdin.end();
  await once(child, "close");
  expect(existsSync(join(cwd, "private"))).toBe(false);
});
