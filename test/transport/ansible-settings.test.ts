import { expect, it } from "vitest";
import { inventoryFromText } from "../../src/inventory/load.js";
import { destinationOf } from "../../src/transport/ssh/destination.js";
import { PortClosedError } from "../../src/util/errors.js";
import { hostOf } from "./support/inventory.js";
import { Sandbox } from "./support/sandbox.js";
import { closedPort } from "./support/servers.js";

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
