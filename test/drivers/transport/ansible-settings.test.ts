import { expect, it } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { destinationOf } from "../../../src/drivers/transport/ssh/destination.js";
import { PortClosedError } from "../../../src/util/errors.js";
import { project } from "../../ansible/inventory/project.js";
import { hostOf } from "./support/inventory.js";
import { has, Sandbox } from "./support/sandbox.js";
import { closedPort, startSshd } from "./support/servers.js";

it("gives ssh ssh_args first, without its Control options", () => {
  const inventory = inventoryFromText(
    `w1 ansible_user=ops ansible_ssh_common_args="-J second" ansible_ssh_args="-C -o ControlMaster=auto -oControlPersist=30m -F ssh.cfg"`,
  );
  expect(destinationOf(inventory.hosts[0], inventory).args.join(" ")).toBe("-C -F ssh.cfg -l ops -J second");
});

function local(variables: string, env = {}) {
  const sandbox = new Sandbox();
  Object.assign(sandbox.env, env);
  const [host] = inventoryFromText(`w1 ansible_connection=local ansible_become_password=roots-own ${variables}`).hosts;
  return { sandbox, transport: sandbox.open(host) };
}

it.each([
  ["ansible_become_method", "su"],
  ["ansible_become_user", "deploy"],
])("refuses %s=%s without trying sudo, unless the login is root", async (name, value) => {
  const { sandbox, transport } = local(`${name}=${value}`);
  const details = [expect.stringContaining(`${name} of w1 is "${value}"`)];
  await expect(transport.exec(":")).rejects.toMatchObject({ fault: "sudo", details });
  expect(sandbox.read("sudo.log")).toBe("");
  expect((await local(`${name}=${value}`, { TEST_UID: "0" }).transport.exec("echo in")).stdout).toBe("in\n");
});

it("accepts sudo and root when they are spelt out", async () => {
  const { transport } = local("ansible_become_method=ansible.builtin.sudo ansible_become_user=root");
  expect((await transport.exec("id -u")).stdout).toBe("0\n");
});

it("tells a closed SSH port from a host that is down", async () => {
  const transport = new Sandbox().open(hostOf("w1", { port: await closedPort() }));
  await expect(transport.exec(":")).rejects.toBeInstanceOf(PortClosedError);
});

it("gives ssh the timeout of ansible.cfg, or of a variable", async () => {
  const files = { hosts: "w1\nw2 ansible_ssh_timeout=45", "ansible.cfg": "[defaults]\ntimeout = 30" };
  const inventory = await project(files).load();
  expect(inventory.hosts.map((host) => destinationOf(host, inventory).args.join(" "))).toEqual([
    "-o ConnectTimeout=30",
    "-o ConnectTimeout=45",
  ]);
});

it.runIf(has("ssh"))("connects with ansible_ssh_executable, which may choose the way", async () => {
  const sandbox = new Sandbox();
  const [node, gate] = [await startSshd(sandbox), await startSshd(sandbox)];
  const block = (name: string, { port, identityFile }) =>
    `Host ${name}\n HostName 127.0.0.1\n Port ${port}\n IdentityFile ${identityFile}\n UserKnownHostsFile ${sandbox.home}/.ssh/known_hosts\n`;
  const config = sandbox.write("own-config", block("localhost", node) + block("gate", gate));
  const wrapper = sandbox.program("own-ssh", 'exec ssh -J gate "$@"');
  const line = `localhost ansible_ssh_executable=${wrapper} ansible_ssh_args="-F ${config}"`;
  expect((await sandbox.open(inventoryFromText(line).hosts[0]).exec("echo in")).stdout).toBe("in\n");
  expect(gate.seen.forwards).toEqual([node.port]);
});

it.each(["with ssh", "without ssh"])("keeps to the ciphers that are allowed, %s installed", async (mode) => {
  const sandbox = new Sandbox();
  const node = await startSshd(sandbox);
  const env = mode === "with ssh" ? sandbox.env : sandbox.withoutSsh();
  await sandbox.open(node.host({ sshArgs: "-o Ciphers=aes256-ctr" }), { env }).exec(":");
  expect(node.seen.ciphers).toEqual(["aes256-ctr"]);
});

it.runIf(has("ssh"))("hands over to ssh when it has none of the algorithms that are allowed", async () => {
  const sandbox = new Sandbox();
  const node = await startSshd(sandbox);
  await expect(sandbox.open(node.host({ sshArgs: "-o Ciphers=3des-cbc" })).exec(":")).rejects.toThrow(
    /no matching cipher/,
  );
});
