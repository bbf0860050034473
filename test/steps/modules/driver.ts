import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { openSite } from "../../../src/app/site.js";
import { createFakeWorld, fakeHosts } from "../../../src/drivers/fake/index.js";
import { ApiClient } from "../../../src/kube/client.js";
import { LiveCluster } from "../../../src/kube/live-cluster.js";
import { followJob } from "../../../src/run/jobs.js";
import { reliableHost } from "../../../src/run/reliable-host.js";
import { waiter } from "../../../src/run/wait.js";
import { findStep } from "../../../src/steps/index.js";
import { stepJournal } from "../../../src/steps/journal.js";
import { readSettings } from "../../../src/survey/settings.js";
import { reachedControlPlanes, surveyCluster } from "../../../src/survey/survey.js";
import { sleep } from "../../../src/util/clock.js";

/** Runs single steps on a fake cluster. Journal entries outlive a kill, and go when the task succeeds. */
export function stepDriver(controlPlanes = 1, spec = {}) {
  const world = createFakeWorld({ hosts: fakeHosts(controlPlanes, 2), ...spec });
  const lines = world.truth.hosts().map(({ name }) => `${name} ansible_connection=fake`);
  const inventory = inventoryFromText(lines.join("\n"));
  const journal = new Map();
  const notices = [];
  let finished = 0;

  const store = {
    entries: journal,
    async update([key, value]) {
      if (value === undefined) journal.delete(key);
      else journal.set(key, JSON.parse(JSON.stringify(value)));
    },
  };

  async function session(hostName, name, args, use) {
    const site = await openSite(inventory, { backends: [world.backend()] });
    const { clock, admin } = site;
    const survey = await surveyCluster(site);
    const { vars } = inventory.match(hostName)[0];
    const settings = readSettings(vars);
    const api = new ApiClient(reachedControlPlanes(site, survey), { clock, timeoutMs: 60_000 });
    const cluster = new LiveCluster(api, clock);
    cluster.start();
    await sleep(clock, 1000);
    const persistence = { clock, timeoutMs: settings.reconnectTimeoutMs, mustStop: () => false, onWait() {} };
    const hostNamed = (other) => reliableHost(site.host(other), { ...persistence, async beforeWrite() {} });
    const host = hostNamed(hostName);
    const step = findStep(name);
    const task = `task-${finished}`;
    const context = {
      ...{ hostName, survey, settings, vars, host, hostNamed, admin, api, cluster, clock, environment: {} },
      args: step.args.parse(args),
      member: survey.members.find((member) => member.name === hostName),
      onAdminHost: false,
      run: { id: "run1", findings: [] },
      journal: stepJournal(store, { task, play: hostName }),
      notice: (level, message) => notices.push({ type: "notice", level, host: hostName, message }),
      emit: (event) => notices.push(event),
      waitUntil: waiter({
        ...persistence,
        outageTimeoutMs: persistence.timeoutMs,
        cluster,
        subject: hostName,
        timeoutMs: settings.readyTimeoutMs,
      }),
      async runJob(job) {
        await host.startJob(task, job);
        return followJob(host, task, () => {});
      },
    };
    try {
      return await Promise.race([use(step, context), world.sessions.at(-1).killed.then(() => "killed")]);
    } finally {
      cluster.stop();
      await site.close();
    }
  }

  async function apply(hostName, name, args = {}) {
    const result = await session(hostName, name, args, (step, context) => step.apply(context));
    if (result !== "killed") finished++;
    return result;
  }

  function plan(hostName, name, args = {}, editSurvey = (_survey) => {}) {
    return session(hostName, name, args, async (step, context) => {
      editSurvey(context.survey);
      return { isNeeded: (await step.isNeeded?.(context)) ?? true, ...(await step.describe?.(context)) };
    });
  }

  /** Kills the next session at one of its writes' edges, counted from 0. */
  function killAt(edge) {
    let seen = 0;
    world.intercept = ({ writes }) => (writes && seen++ === edge ? "kill" : undefined);
  }

  function writesOf(method) {
    const effects = [];
    world.observe(({ effect }) => effect?.method === method && effects.push(effect));
    return effects;
  }

  return { world, truth: world.truth, apply, plan, killAt, writesOf, notices };
}
