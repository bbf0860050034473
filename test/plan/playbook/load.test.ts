import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { BUILT_IN_DIR, builtInPlaybooks, loadPlaybook } from "../../../src/app/load-playbook.js";
import { parsePlaybook } from "../../../src/plan/playbook/parse.js";
import { playbookSchema } from "../../../src/plan/playbook/schema.js";
import { allSteps } from "../../../src/steps/index.js";
import { InputError } from "../../../src/util/errors.js";

const parse = (text) => parsePlaybook(text, { name: "site", directory: "/srv", path: "site.yml" });
/** The tasks begin on line 3. */
const inPlay = (tasks) => `- hosts: all\n  tasks:\n${tasks.replace(/^/gm, "    ")}\n`;
const taskOf = (task) => parse(inPlay(task)).plays[0].tasks[0];

function refusalOf(load) {
  try {
    load();
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return `${error.message} | ${error.fix}`;
  }
  throw new Error("it was accepted");
}

describe("a playbook", () => {
  it("gives typed plays, with templates left unrendered", () => {
    const [play] = parse(`
- name: Patch
  hosts: [web, db]
  serial: [1, 25%, "{{ most }}"]
  gather_facts: no
  become: yes
  any_errors_fatal: true
  vars: { unit: ntp }
  tasks:
    - name: Ask
      ansible.builtin.shell: ceph health
      when: [a is defined, true]
      register: health
      until: health.rc == 0
      retries: "5"
      delay: "{{ gap }}"
      timeout: 30
      environment: { A: "{{ a }}" }
      delegate_to: localhost
      run_once: yes
`).plays;
    expect(play).toEqual({
      name: "Patch",
      hosts: "web,db",
      serial: [1, "25%", "{{ most }}"],
      vars: { unit: "ntp" },
      source: "site.yml:2",
      tasks: [
        {
          name: "Ask",
          step: "shell",
          args: { cmd: "ceph health" },
          when: ["a is defined", "true"],
          until: ["health.rc == 0"],
          register: "health",
          retries: 5,
          delay: "{{ gap }}",
          timeout: 30,
          environment: { A: "{{ a }}" },
          delegateTo: "localhost",
          runOnce: true,
          source: "site.yml:10",
        },
      ],
    });
  });

  it.each([
    [
      "- service: name={{ unit | default('a b') }} state=started",
      { name: "{{ unit | default('a b') }}", state: "started" },
    ],
    ['- copy: dest=/etc/motd content="two words\\n"', { dest: "/etc/motd", content: "two words\n" }],
    ["- shell: A=1 make  install chdir=/src", { cmd: "A=1 make  install", chdir: "/src" }],
    ["- shell: echo 'x chdir=/src'", { cmd: "echo 'x chdir=/src'" }],
    ["- shell: |\n    a\n      b", { cmd: "a\n  b\n" }],
    ["- command: make\n  args: { creates: /done }", { cmd: "make", creates: "/done" }],
    ["- command: false", { cmd: "false" }],
    ['- wait_for: { port: "{{ port }}" }', { port: "{{ port }}" }],
    ["- cordon:", {}],
  ])("reads the arguments of %j", (task, args) => {
    expect(taskOf(task).args).toEqual(args);
  });

  it("keeps a script out of the name of a task that has none", () => {
    expect(taskOf("- shell: login --password hunter2").name).toBe("Run a shell script");
  });

  it.each([
    ["- shel: x", /^site.yml:3: shel is not a step.*Did you mean shell\?/],
    ["- shell: x\n  retires: 3", /^site.yml:4: retires .*Did you mean retries\?/],
    ["- shell: x\n  notify: [1]", /^site.yml:4: notify .*The keywords are: name/],
    ["- ansible.builtin.raw: x", /^site.yml:3: .*Use shell.*ansible_playbook/],
    ["- constructor: x", /^site.yml:3: constructor is not a step/],
    ["- name: x", /^site.yml:3: this task has no step/],
    ["- cordon", /^site.yml:3: a task must be a map.*- cordon:/],
    ["- cordon:\n  drain:", /^site.yml:4: this task has two steps/],
    ["- shell: a\n  shell: b", /^site.yml:4: duplicate key shell/],
    ["- service:\n    name: x\n    stat: started", /^site.yml:5: service has no argument stat.*mean state\?/],
    ["- shell: x\n  args:\n    chdri: /", /^site.yml:5: shell has no argument chdri.*mean chdir\?/],
    ["- drain: { force: true }", /^site.yml:3: drain has no argument force/],
    ['- service:\n    name: "{{ x }}"\n    state: running', /^site.yml:5: service: state: must be one of: started/],
    ["- service: { state: started }", /^site.yml:3: service needs the argument name/],
    ["- service: ntp", /^site.yml:3: arguments must be a map, or key=value/],
    ["- wait_for: { port: 70000 }", /port: must be a whole number from 1 to 65535/],
    ["- copy: { dest: /x }", /^site.yml:3: copy needs either src or content/],
    ["- copy: { dest: /x, content: a, mode: 644 }", /mode: must be octal/],
    ["- copy: { dest: /etc/kubernetes/manifests/, src: a }", /use the step static_pod/],
    ['- command: echo "a', /close every quote/],
    ["- static_pod: { name: ../x, state: absent }", /name: must be the name of a pod or a file/],
    ['- uri:\n    url: "{{ a "', /^site.yml:4: /],
    ["- shell: x\n  when:\n    - a\n    - b ==", /^site.yml:6: /],
    ["- shell: x\n  retries: lots", /^site.yml:4: retries must be a whole number/],
    ["- shell: x\n  environment: { A-B: 1 }", /^site.yml:4: A-B cannot name an environment variable/],
    ["- drain:\n  delegate_to: cp1", /^site.yml:4: drain .* cannot be delegated/],
  ])("refuses the task %j", (task, refusal) => {
    expect(refusalOf(() => parse(inPlay(task)))).toMatch(refusal);
  });

  it.each([
    ["", /^site.yml:1: the playbook is empty/],
    ["hosts: all", /^site.yml:1: this is not a list of plays/],
    ["- shell: x", /Put steps under `tasks:`/],
    ["- tasks: []", /^site.yml:1: hosts is missing/],
    ["- hosts: all\n  task: []", /^site.yml:2: .*Did you mean tasks\?/],
    ["- hosts: all\n  serial: 0\n  tasks: []", /^site.yml:2: serial /],
    ["- hosts: all\n  connection: local\n  tasks: []", /^site.yml:2: connection is for a play on localhost/],
  ])("refuses the file %j", (text, refusal) => {
    expect(refusalOf(() => parse(text))).toMatch(refusal);
  });
});

describe("loadPlaybook", () => {
  it.each(builtInPlaybooks())("loads the built-in %s, whose paths start where the user is", (name) => {
    expect(loadPlaybook(name)).toMatchObject({ name, directory: process.cwd() });
  });

  it("loads a file saved on Windows, whose paths start beside it", () => {
    const directory = mkdtempSync(join(tmpdir(), "kuberoll-"));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    writeFileSync(join(directory, "mine.yaml"), `\uFEFF${inPlay("- shell: uptime").replaceAll("\n", "\r\n")}`);
    expect(loadPlaybook(join(directory, "mine.yaml"))).toMatchObject({
      name: "mine",
      directory,
      plays: [{ tasks: [{ args: { cmd: "uptime" } }] }],
    });
  });

  it("names the nearest built-in", () => {
    expect(refusalOf(() => loadPlaybook("renew-cert"))).toMatch(/Did you mean renew-certs\?/);
  });
});

it("ships a current schema (npm run schema)", () => {
  expect(readFileSync(join(BUILT_IN_DIR, "schema.json"), "utf8")).toBe(playbookSchema(allSteps.values()));
});
