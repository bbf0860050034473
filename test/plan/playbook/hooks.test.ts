import { expect, it } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { readHook } from "../../../src/plan/playbook/hooks.js";

function hookOf(vars, name = "kuberoll_before_drain") {
  const inventory = inventoryFromText(`all:\n  hosts:\n    w1:\n  vars:\n${vars.replace(/^/gm, "    ")}\n`);
  return readHook(inventory.hosts[0].vars, name);
}

it("has no tasks when the variable is unset or empty", () => {
  expect(hookOf("other: 1")).toEqual([]);
  expect(hookOf("kuberoll_before_drain:")).toEqual([]);
});

it("leaves templates for when the task runs", () => {
  expect(
    hookOf('kuberoll_before_drain:\n- { shell: "echo {{ later.stdout }}", retries: 60, delegate_to: localhost }'),
  ).toMatchObject([
    {
      step: "shell",
      args: { cmd: "echo {{ later.stdout }}" },
      retries: 60,
      delegateTo: "localhost",
      source: "inventory:5: kuberoll_before_drain, task 1",
    },
  ]);
});

it("joins the lists that a template names, unrendered", () => {
  const tasks = hookOf(
    'kuberoll_before_drain: "{{ a + b }}"\na: [{ shell: "{{ later }}" }]\nb: "{{ c }}"\nc: [{ pause: seconds=1 }]',
  );
  expect(tasks.map(({ args }) => args)).toEqual([{ cmd: "{{ later }}" }, { seconds: "1" }]);
});

it.each([
  ["kuberoll_before_drain: { shell: x }", /^inventory:5: kuberoll_before_drain: must be a list of tasks/],
  ["kuberoll_before_drain: [{ shell: x }, { drain: }]", /task 2: drain is not a step or keyword that can be used here/],
  ['kuberoll_before_drain: "{{ missing }}"', /missing is not set/],
  ['kuberoll_before_drain: "{{ a }}"\na: "{{ kuberoll_before_drain }}"', /defined by way of itself/],
])("refuses %j", (vars, refusal) => {
  expect(() => hookOf(vars)).toThrow(refusal);
});
