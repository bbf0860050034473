import { describe, expect, it } from "vitest";
import { KILLED, type ScenarioSpec, scenario } from "../support/scenario.js";

function playing(tasks: object[], spec: ScenarioSpec = {}) {
  const s = scenario(spec);
  const line = `run ${s.write("own.yml", [{ hosts: "w1", tasks }])} --yes --json`;
  return { ...s, go: (options?) => s.run(line, options), scripts: () => s.truth.shellRuns.map(({ script }) => script) };
}
const said = ({ events }) => events.filter(({ type }) => type === "notice").map(({ message }) => message);

describe("loop", () => {
  it("goes over a list or a result, judges when for each item, and registers them all", async () => {
    const s = playing(
      [
        { shell: "list", register: "found" },
        { shell: "do {{ item }}", loop: "{{ found.stdout_lines }}", when: "item != 'b'", register: "done" },
        { shell: "tell {{ item.item }} {{ item.skipped | default(false) }}", loop: "{{ done.results }}" },
        { shell: "never {{ item }}", loop: "{{ unset }}", when: "unset is defined and item" },
        { shell: "never", loop: [] },
      ],
      { shell: [{ match: "list", stdout: "a\nb\n{{ c }}" }] },
    );
    (await s.go()).exits(0);
    expect(s.scripts()).toEqual(["list", "do a", "do {{ c }}", "tell a False", "tell b True", "tell {{ c }} False"]);
  });

  it("stops at an item that fails, and goes on from there", async () => {
    const s = playing([{ shell: "do {{ item }}", loop: [1, 2, 3], delegate_to: "localhost" }], {
      shell: [{ match: "do 2", code: 1, times: 1 }],
    });
    (await s.go()).exits(1);
    (await s.go()).exits(0);
    expect(s.scripts()).toEqual(["do 1", "do 2", "do 2", "do 3"]);
  });

  it("repeats no item after a kill", async () => {
    const s = playing([{ shell: "do {{ item }}", loop: [1, 1, 2] }]);
    const stop = s.intercept(({ method }) => (method === "jobStatus" && s.scripts().length === 2 ? "kill" : undefined));
    (await s.go()).exits(KILLED);
    stop();
    (await s.go()).exits(0);
    expect(s.scripts()).toEqual(["do 1", "do 1", "do 2"]);
  });

  it("runs again in a hook that runs again", async () => {
    const vars = {
      kuberoll_before_drain: [{ shell: "open {{ item }}", loop: [1] }],
      kuberoll_after_drain: [{ shell: "gate" }],
    };
    const s = scenario({ groups: { one: { hosts: "w1", vars } }, shell: [{ match: "gate", code: 1, times: 1 }] });
    (await s.run("run reboot --yes")).exits(1);
    (await s.run("run reboot --yes")).exits(0);
    expect(s.truth.shellRuns.map(({ script }) => script)).toEqual(["open 1", "gate", "open 1", "gate"]);
  });
});

it("ignore_errors reports a failure, registers it, and goes on", async () => {
  const tasks = [
    { name: "Try", shell: "try {{ item }}", loop: [1, 2], ignore_errors: true, register: "tried" },
    { shell: "then {{ tried is failed }}" },
  ];
  const s = playing(tasks, { shell: [{ match: "try 1", code: 3 }] });
  expect(said((await s.go()).exits(0))).toEqual(['"Try" failed, which is ignored. the command gave exit code 3']);
  expect(s.scripts()).toEqual(["try 1", "try 2", "then True"]);
});

it.each([
  [{ that: ["1 < 2", "size is defined", "size > 3"] }, "This does not hold: size is defined"],
  [{ that: "inventory_hostname == 'w2'", fail_msg: "Not {{ inventory_hostname }}" }, "Not w1"],
])("assert fails on %j", async (args, why) => {
  const s = playing([{ assert: { that: "true" } }, { assert: args }, { shell: "never" }]);
  expect([(await s.go()).exits(1).summary.failure.details, s.scripts()]).toEqual([[why], []]);
});

it("debug shows a message or a value, but no secret and nothing under no_log", async () => {
  const tasks = [
    { shell: "ask", register: "answer" },
    { debug: { msg: "On {{ inventory_hostname }} with {{ db_password }}" } },
    { debug: "var=answer.stdout_lines" },
    { debug: { msg: "hidden" }, no_log: true },
  ];
  const s = playing(tasks, { vars: { db_password: "hunter22" }, shell: [{ match: "ask", stdout: "yes" }] });
  expect(said((await s.go()).exits(0))).toEqual([
    expect.stringMatching(/^On w1 with (?!hunter)/),
    'answer.stdout_lines: ["yes"]',
  ]);
});

it("systemd is another name for service", async () => {
  const s = playing([{ "ansible.builtin.systemd": "name=chrony state=restarted" }]);
  (await s.go()).exits(0);
  expect(s.writes()).toContain("w1 controlService");
});

it.each([
  [{ shell: "{{ item.name }}", loop: [{ name: "a" }, {}] }, /name/],
  [{ wait_for: { port: "{{ item }}" }, loop: [80, "http"] }, /wait_for has wrong arguments/],
  [{ shell: "x", loop: "{{ inventory_hostname }}" }, /loop is not a list/],
  [{ shell: "x", loop: "{{ range(1001) | list }}" }, /the limit is 1000/],
  [{ reboot: null, loop: [1] }, /reboot cannot be looped/],
  [{ drain: null, ignore_errors: true }, /drain judges its own success/],
  [{ assert: { that: "size >" } }, /own.yml:\d+/],
  [{ assert: { that: "size > 1" } }, /size/],
  [{ "community.general.zfs": { name: "x" } }, /is not a step .* `ansible_playbook: PATH`/],
  [{ systemd: { daemon_reload: true } }, /no argument daemon_reload.* `ansible_playbook: PATH`/],
])("refuses %j before any change", async (task, message) => {
  const s = playing([{ shell: "first" }, task]);
  expect([(await s.go()).exits(2).text, s.scripts()]).toEqual([expect.stringMatching(message), []]);
});
