import { expect, it } from "vitest";
import { loadPlaybook } from "../../../src/app/load-playbook.js";
import { hostOf, project } from "./project.js";

/** UTF-8, but for each `¤`, which stands for a Latin-1 `é`. */
const mixed = (text: string) =>
  Buffer.concat(text.split(/(¤)/).map((part) => (part === "¤" ? Buffer.from([0xe9]) : Buffer.from(part))));

it("reads UTF-8 values past a stray byte in a comment, or in a value that is not used", async () => {
  const inventory = await project({
    hosts: mixed("# caf¤\nh ansible_user=josé motd=caf¤\n"),
    "ansible.cfg": mixed("# caf¤\n[defaults]\nremote_port = 2222\n"),
  }).load();
  expect(hostOf(inventory).connection()).toMatchObject({ user: "josé", port: 2222 });
});

it.each([
  [{ hosts: mixed("# one\nh ansible_user=jos¤\n") }, "hosts:2"],
  [{ hosts: mixed("h\ncaf¤\n") }, "hosts:2"],
  [{ hosts: "h", "group_vars/all.yml": mixed('ansible_user: "{{ me }}"\nme: jos¤\n') }, "all.yml:1"],
  [{ hosts: "h", "ansible.cfg": mixed("[defaults]\nremote_user = jos¤\n") }, "ansible.cfg:2"],
])("names the file and line of a stray byte in a value that is used (%#)", async (files, place) => {
  const connect = async () => hostOf(await project(files).load()).connection();
  await expect(connect()).rejects.toThrow(new RegExp(`${place}: .*not valid UTF-8`));
});

it("refuses a stray byte in a playbook's task, and not in its comments", () => {
  const play = (command: string) => mixed(`# caf¤\n- hosts: all\n  tasks:\n    - shell: ${command}\n`);
  const { cwd } = project({ "good.yml": play("echo é"), "bad.yml": play("echo ¤") });
  expect(loadPlaybook(`${cwd}/good.yml`).plays[0].tasks[0].args).toEqual({ cmd: "echo é" });
  expect(() => loadPlaybook(`${cwd}/bad.yml`)).toThrow(/bad.yml:4: .*not valid UTF-8/);
});
