import { createFakeWorld, execute, inventoryFromText, loadPlaybook, openSite } from "kuberoll";
import { expect, it, onTestFinished } from "vitest";

const db = { name: "shop/db", kind: "StatefulSet", replicas: 2, nodes: ["w1", "w2"], budget: { minAvailable: 2 } };
const job = { name: "batch/report", kind: "Job", nodes: ["w1"], runSeconds: 3000 };

/** Reboots w1, and gives the same answer to each question. */
async function answering(answer: number | undefined, workload) {
  const world = createFakeWorld({ workloads: [workload] });
  const inventory = inventoryFromText("cp1\nw1\nw2\n[all:vars]\nansible_connection=fake\n");
  const site = await openSite(inventory, { backends: [world.backend()] });
  onTestFinished(() => site.close());
  const asked = [];
  async function choose(question, choices, withdrawn) {
    asked.push({ question, choices, withdrawn });
    return answer;
  }
  const request = { playbook: loadPlaybook("reboot"), limit: "w1", accept: ["budget-never-met"], backupDir: "/b" };
  const summary = await execute(site, request, { emit() {}, choose });
  return { summary, asked, harms: world.truth.harms.map(({ kind, subject }) => `${kind} ${subject}`) };
}

it("offers the choices, and with no answer keeps to the timeout and withdraws them", async () => {
  const { summary, asked, harms } = await answering(undefined, db);
  expect(asked.map(({ choices, withdrawn }) => [choices[1], withdrawn.aborted])).toEqual([
    ["Put w1 off until the other nodes are done", true],
    ["Give up on w1", true],
  ]);
  expect(asked[0].question).toMatch(/^w1: shop\/db-0 cannot be evicted/);
  expect([summary.failure.message, harms]).toEqual(["w1: drain gave up after 5m", []]);
});

it("waits past the timeout when told to", async () => {
  const { summary, harms } = await answering(0, job);
  expect([summary.outcome, summary.seconds > 3000, harms]).toEqual(["done", true, []]);
});

it("puts the node off at once when told to", async () => {
  const { summary } = await answering(1, db);
  expect([summary.failure.message, summary.seconds < 200]).toEqual(["w1: drain given up, as asked", true]);
});

it("deletes that pod when told to", async () => {
  const { summary, asked, harms } = await answering(2, db);
  expect(asked[0].choices[2]).toBe("Delete shop/db-0, past its PodDisruptionBudget");
  expect([summary.outcome, harms]).toEqual(["done", ["pod-deleted shop/db-0"]]);
});
