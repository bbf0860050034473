import { chmodSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { describeInventory } from "../../../src/ansible/inventory/describe.js";
import { hostOf, names, project } from "./project.js";
import { VAULT_FILE, VAULT_VALUE } from "./vault-samples.js";

describe("precedence", () => {
  const weakestFirst = [
    ["inv/hosts", "[all:vars]\nx=@"],
    ["inv/hosts", "[parent:vars]\nx=@"],
    ["inv/hosts", "[child:vars]\nx=@"],
    ["inv/group_vars/all.yml", "x: @"],
    ["group_vars/all/a.yml", "x: @"],
    ["group_vars/all/b/c", "x: @"],
    ["inv/group_vars/parent", "x: @"],
    ["inv/group_vars/child.json", '{"x": @}'],
    ["group_vars/parent.yaml", "x: @"],
    ["inv/hosts", "[child]\nh x=@"],
    ["inv/host_vars/h.yml", "x: @"],
    ["host_vars/h.yml", "x: @"],
  ] as const;

  it.each([...weakestFirst.keys()])("place %i beats all before it", async (last) => {
    const files: Record<string, string> = { "inv/hosts": "[child]\nh\n[parent:children]\nchild\n" };
    for (const [at, [path, text]] of weakestFirst.slice(0, last + 1).entries()) {
      files[path] = `${files[path] ?? ""}${text.replace("@", String(at))}\n`;
    }
    const { vars } = hostOf(await project(files).load({ sources: ["inv/hosts"] }));
    expect(vars.get("x")).toBe(last);
    expect(vars.origin("x")).toContain(`${weakestFirst[last]?.[0]}:`);
  });

  it("orders sibling groups by priority, then by name", async () => {
    const hosts = "[a]\nh\n[c]\nh\n[b]\nh\n[a:vars]\nx=a\nansible_group_priority=2\n[c:vars]\nx=c\ny=c\n[b:vars]\ny=b";
    expect(hostOf(await project({ hosts }).load()).vars.render("{{ x }}{{ y }}")).toBe("ac");
  });

  it("merges maps only when hash_behaviour says so", async () => {
    const { load } = project({ hosts: "h", "group_vars/all": "m: {a: 1}", "host_vars/h": "m: {b: 2}" });
    expect(hostOf(await load()).vars.get("m")).toEqual({ b: 2 });
    expect(hostOf(await load({ env: { ANSIBLE_HASH_BEHAVIOUR: "merge" } })).vars.get("m")).toEqual({ a: 1, b: 2 });
  });
});

describe("ansible.cfg", () => {
  const files = {
    "ansible.cfg": [
      "[defaults]\ninventory = hosts\nremote_user = cfg ; note\nhost_key_checking: no",
      "[ssh_connection]\nssh_args = -F ssh.cfg\nssh_common_args = -C\n  -4",
    ].join("\n"),
    hosts: "h\nown ansible_user=var",
  };

  it("loses to the environment, then flags, then variables", async () => {
    const { load } = project(files);
    const users = async (options = {}) => (await load(options)).hosts.map((host) => host.connection().user);
    const env = { ANSIBLE_REMOTE_USER: "env" };
    expect(await users()).toEqual(["cfg", "var"]);
    expect(await users({ env })).toEqual(["env", "var"]);
    expect(await users({ env, defaults: { user: "flag" } })).toEqual(["flag", "var"]);
  });

  it("names the inventory and the SSH settings", async () => {
    const host = hostOf(await project(files).load({ sources: [] }));
    expect([host.checksHostKey(), host.connection().sshArgs, host.baseSshArgs?.()]).toEqual([
      false,
      "-C -4",
      "-F ssh.cfg",
    ]);
  });

  it("is ignored in a directory that anyone can write to", async () => {
    const { cwd, load } = project(files);
    chmodSync(cwd, 0o777);
    expect(hostOf(await load()).checksHostKey()).toBe(true);
    expect(hostOf(await load({ env: { ANSIBLE_CONFIG: "ansible.cfg" } })).checksHostKey()).toBe(false);
  });
});

describe("sources", () => {
  it("reads a directory in name order, past backups and link loops", async () => {
    const { cwd, load } = project({
      "d/2": "b",
      "d/1": "a",
      "d/sub/x.yml": "g: {hosts: c}",
      "d/3.bak": "x",
      "d/4.ini": "y",
    });
    symlinkSync(`${cwd}/d`, `${cwd}/d/sub/loop`);
    const inventory = await load({ sources: ["d"] });
    expect(names(inventory.hosts)).toEqual(["a", "b", "c"]);
    expect(inventory.warnings).toEqual([expect.stringContaining("d/4.ini is skipped")]);
  });

  it("reads a directory's .ini file if nothing else there lists hosts", async () => {
    const files = { "d/hosts.ini": "[g]\nh\n[g:vars]\nx=1", "d/vars.yml": "g: {vars: {x: 2}}" };
    const inventory = await project(files).load({ sources: ["d"] });
    expect([hostOf(inventory).vars.get("x"), inventory.warnings]).toEqual([2, []]);
    await expect(project({ ...files, "d/old.ini": "gone" }).load({ sources: ["d"] })).rejects.toMatchObject({
      details: [expect.stringContaining("d/hosts.ini is skipped"), expect.stringContaining("d/old.ini is skipped")],
    });
  });

  it("keeps --ssh-extra-args beside an inventory's common ones", async () => {
    const inventory = await project({ hosts: "h ansible_ssh_common_args=-C" }).load({
      defaults: { sshExtraArgs: "-4" },
    });
    expect(hostOf(inventory).connection().sshArgs).toBe("-C -4");
  });

  it("reads a comma list, and files named by -e, --limit and lookups", async () => {
    const { load } = project({ "e.yml": `ansible_user: "{{ lookup('file', 'who') }}"`, who: "ops\n", retry: "b\n" });
    const { hosts } = describeInventory(await load({ sources: ["a,b:2200"], extraVars: ["@e.yml"] }), "@retry");
    expect(hosts).toEqual({ b: expect.objectContaining({ user: "ops", port: 2200 }) });
  });

  it("refuses a missing file", async () => {
    await expect(project({}).load()).rejects.toThrow("hosts: cannot be read: no such file");
  });

  it.each([
    `echo '{"g": ["h"], "_meta": {"hostvars": {"h": {"id": "h"}}}}'; [ "$1" = --list ]`,
    `if [ "$1" = --list ]; then echo '{"g": {"children": ["k"]}, "k": {"hosts": ["h"]}}'; else echo "{\\"id\\": \\"$2\\"}"; fi`,
  ])("runs script %#", async (script) => {
    const inventory = await project({ "my script": `#!/bin/sh\n${script}` }).load({ sources: ["my script"] });
    expect([inventory.groups.get("g"), hostOf(inventory).vars.get("id")]).toEqual([["h"], "h"]);
  });

  it.each([
    ["echo no token >&2; exit 3", { message: expect.stringContaining("exited with 3"), details: ["no token"] }],
    ["echo hello", { message: "hosts --list: did not print JSON" }],
    ["exec yes aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", { message: expect.stringContaining("limit of 16 MiB") }],
  ])("reports the script `%s`", async (script, error) => {
    await expect(project({ hosts: `#!/bin/sh\n${script}` }).load()).rejects.toMatchObject(error);
  });

  it("finds kind's nodes with whichever engine has them", async () => {
    const { load } = project({
      "bin/docker": "#!/bin/sh\necho daemon is down >&2; exit 1",
      "bin/podman": `#!/bin/sh
        case "$*" in
          *io.x-k8s.kind.cluster=dev*role=control-plane*) echo dev-control-plane ;;
          *io.x-k8s.kind.cluster=dev*role=worker*) printf '%s\\n' dev-worker10 dev-worker2 ;;
        esac`,
    });
    const { groups, hosts } = describeInventory(await load({ sources: ["kind:dev"] }));
    expect(groups).toEqual({ kube_control_plane: ["dev-control-plane"], kube_node: ["dev-worker2", "dev-worker10"] });
    expect(hosts["dev-worker2"]?.connection).toBe("podman");
    await expect(load({ sources: ["kind:other"] })).rejects.toMatchObject({
      details: [
        expect.stringContaining("daemon is down"),
        "podman has no container of that cluster",
        expect.stringContaining("nerdctl"),
      ],
    });
  });

  it.each(["nerdctl", "finch", "nerdctl.lima"])("reaches kind's nodes with %s if kind was told to", async (engine) => {
    const { load } = project({
      "bin/docker": "#!/bin/sh\necho another-cluster",
      [`bin/${engine}`]: '#!/bin/sh\ncase "$*" in *role=control-plane*) echo dev-control-plane ;; esac',
    });
    const { hosts } = await load({ sources: ["kind:dev"], env: { KIND_EXPERIMENTAL_PROVIDER: engine } });
    expect(
      hosts.map((host) => [host.name, host.connection().connection, host.vars.text("ansible_docker_executable")]),
    ).toEqual([["dev-control-plane", "docker", engine]]);
  });

  it("asks Vagrant in the project's directory", async () => {
    const { load } = project({
      "bin/vagrant": '#!/bin/sh\n[ "$1" = ssh-config ] && cat answer',
      "vm/answer": `Host h\n  HostName 127.0.0.1\n  User vagrant\n  Port 2200\n  StrictHostKeyChecking no
        UserKnownHostsFile /dev/null\n  LogLevel FATAL\n  HostKeyAlgorithms +ssh-rsa
        IdentityFile "/my keys/a"\n  IdentityFile "/my keys/b"\n\nHost w\n  Port 2201\n`,
    });
    const inventory = await load({ sources: ["vagrant:vm"] });
    expect(inventory.hosts.map((host) => [host.connection().port, host.checksHostKey()])).toEqual([
      [2200, false],
      [2201, true],
    ]);
    expect(hostOf(inventory).connection()).toMatchObject({
      identityFile: "/my keys/a",
      sshArgs:
        "-i '/my keys/b' -o 'stricthostkeychecking=no' -o 'userknownhostsfile=/dev/null' -o 'hostkeyalgorithms=+ssh-rsa'",
    });
  });

  it.each([
    ["ssh/hosts.ini", 6],
    ["bastion/hosts.yml", 5],
    ["kubespray/inventory.ini", 6],
    ["kind/hosts.ini", 3],
  ])("reads the example %s", async (path, count) => {
    const inventory = await project({}).load({ sources: [resolve("inventories/examples", path)] });
    expect(Object.keys(describeInventory(inventory).hosts)).toHaveLength(count);
    expect(inventory.warnings).toEqual([]);
  });
});

describe("vault", () => {
  const inline = `token: !vault |\n  ${VAULT_VALUE.replaceAll("\n", "\n  ")}\n`;
  const files = { hosts: "h", "group_vars/all": VAULT_FILE, "host_vars/h": inline, pw: "open sesame\r\n" };

  it("opens files and values, each with its own password, and remembers the secrets", async () => {
    const { load } = project({ ...files, "get-client": '#!/bin/sh\n[ "$2" = prod ] && echo other' });
    const inventory = await load({ vaultPasswordFiles: ["prod@get-client", "pw"] });
    expect(hostOf(inventory).credentials().becomePassword).toBe("hunter-two");
    expect(hostOf(inventory).vars.get("token")).toBe("s3cret {{ x }}");
    expect(inventory.secrets()).toEqual(["other", "open sesame", "hunter-two", "s3cret {{ x }}"]);
  });

  it("needs a value's password only when the value is used", async () => {
    const { vars } = hostOf(await project(files).load({ env: { ANSIBLE_VAULT_PASSWORD_FILE: "pw" } }));
    expect(() => vars.get("token")).toThrow(/host_vars\/h:1: .*password is wrong \(vault id prod\)/);
  });

  it("says why a file cannot be opened", async () => {
    await expect(project(files).load()).rejects.toThrow(/group_vars\/all: .*no vault password/);
    await expect(project(files).load({ vaultPassword: "guess" })).rejects.toThrow(/password is wrong/);
    await expect(project({ hosts: VAULT_FILE.slice(0, 99) }).load()).rejects.toThrow(/damaged/);
  });
});
