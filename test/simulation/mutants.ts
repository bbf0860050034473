import type { Edit } from "./bundle.js";
import type { Rule } from "./checker.js";

export interface Mutant {
  /** The rule that must catch it. */
  rule: Rule;
  fault: string;
  edits: Edit[];
}

function mutant(rule: Rule, fault: string, ...edits: Edit[]): Mutant {
  return { rule, fault, edits };
}

export const MUTANTS: Mutant[] = [
  mutant(
    "skew",
    "kubelets go before the control plane",
    [
      "src/plan/schedule.ts",
      "of input.playbook.plays.entries())",
      "of [0, 4, 3, 5].flatMap((at) => input.playbook.plays[at] ?? []).entries())",
    ],
    ["src/steps/upgrade/kubelet-skew.ts", "if (isOlder(version, target))", "if (false)"],
  ),
  mutant(
    "skew",
    "a kubelet waits for the last minor, however far, and kubeadm lets it",
    ["src/plan/skipped-minors.ts", "mayStay(kubelet, next) &&", ""],
    ["src/drivers/fake/machine/kubeadm-preflight.ts", "const isTooOld = ", "const isTooOld = false && "],
  ),
  mutant(
    "migrated",
    "a skipped minor's kubeadm is left out",
    ["src/plan/skipped-minors.ts", "stepOf(task).inService ?", "false ?"],
    ["src/steps/upgrade/kubelet-skew.ts", "if (reached &&", "if (false &&"],
  ),
  mutant(
    "migrated",
    "a resumed run begins again at the first kubeadm",
    [
      "src/steps/upgrade/kubeadm-upgrade.ts",
      "needsKubeadm(context) && isOlder(",
      "needsKubelet(context) || false && isOlder(",
    ],
    [
      "src/steps/upgrade/kubeadm-upgrade.ts",
      "type Context =",
      'import { needsKubelet } from "./packages.js"; type Context =',
    ],
  ),
  mutant(
    "skew",
    "a rollback takes the API servers before the kubelets",
    [
      "src/plan/schedule.ts",
      "of input.playbook.plays.entries())",
      "of (input.survey.goesBack ? [0, 5, 6, 7, 3, 4, 8].flatMap((at) => input.playbook.plays[at]) : input.playbook.plays).entries())",
    ],
    ["src/steps/rollback/static-pods.ts", "if (newer.length === 0) return;", "return;"],
  ),
  mutant("way-back", "a rollback takes the API servers before the controllers", [
    "src/plan/schedule.ts",
    "of input.playbook.plays.entries())",
    "of (input.survey.goesBack ? [0, 3, 4, 5, 7, 6, 8].flatMap((at) => input.playbook.plays[at]) : input.playbook.plays).entries())",
  ]),
  mutant("way-back", "etcd goes back a minor", [
    "src/checks/rollback/bundled.ts",
    "seriesOf(version) === seriesOf(earlier)",
    "true",
  ]),
  mutant("one-drain", "no minor is skipped", ["src/plan/skipped-minors.ts", "!play.skipMinors ||", "true ||"]),
  mutant("with", "only the first playbook's work joins the drain", [
    "src/plan/with/merge.ts",
    "others.flatMap(staged)",
    "others.slice(0, 1).flatMap(staged)",
  ]),
  mutant("task-once", "each playbook has its own reboot", ["src/run/host-play.ts", "if (shared) return shared;", ""]),
  mutant("one-control-plane", "control planes go side by side", [
    "src/run/play.ts",
    "if (play.disruptive) await runSliding(",
    "if (play.disruptive) await runBatch(run, play, { ...batch, hostPlays: everyone }, onDone); else if (false) await runSliding(",
  ]),
  mutant("etcd-spare", "the other control planes' health is not asked", [
    "src/run/invariants.ts",
    "return reasons.find((reason) => reason !== undefined);",
    "return undefined;",
  ]),
  mutant("budget", "one node too many may be unavailable", [
    "src/plan/scope.ts",
    "acceptance, maxUnavailable, limitsOn,",
    "acceptance, maxUnavailable: maxUnavailable + 1, limitsOn: () => [],",
  ]),
  mutant("window", "limits that hosts share are ignored", ["src/plan/limits.ts", "byHost.get(hostName) ?? []", "[]"]),
  mutant("window", "zones are ignored", [
    "src/run/window.ts",
    "this.size === 0 || this.mayJoin(it)",
    "this.size === 0 || !it.hostPlay.member?.isControlPlane",
  ]),
  mutant("eviction-only", "pods get one second to stop", [
    "src/kube/drain/eviction.ts",
    "gracePeriodSeconds: this.shortenedGrace(pod)",
    "gracePeriodSeconds: 1",
  ]),
  mutant("consent", "no pod needs consent", [
    "src/kube/drain/verdict.ts",
    "if (!isMoved(verdict) || isTerminating(pod)) return verdict;",
    "return verdict;",
  ]),
  mutant("eviction-only", "a stuck pod is deleted with no rule", [
    "src/steps/node/stuck.ts",
    'action !== "delete" || isTerminating',
    "isTerminating",
  ]),
  mutant("job-kept", "Jobs are evicted like any pod", [
    "src/kube/drain/verdict.ts",
    "if (!runsToCompletion(pod))",
    "if (true)",
  ]),
  mutant("last-ready", "the last ready replica is not held", [
    "src/steps/node/evict.ts",
    "lastReady.holdOf(it.pod)",
    "undefined",
  ]),
  mutant("drain-rules", "every rule evicts", ["src/kube/drain/verdict.ts", "action: rule.action,", 'action: "evict",']),
  mutant("put-off", "a stuck worker stops the run", [
    "src/run/host-play.ts",
    "error instanceof StuckError && this.canBePutOff()",
    "false",
  ]),
  mutant("put-off", "a stuck worker stays cordoned", [
    "src/run/host-play.ts",
    "(await this.leave());",
    "(isStuck || (await this.leave()));",
  ]),
  mutant("kubeadm-once", "kubeadm is started under two names", [
    "src/run/step-context.ts",
    "run.used.add(hostName);",
    'await host.startJob(id + "-2", job);',
  ]),
  mutant(
    "one-run",
    "the lock is trusted for ever",
    ["src/run/lock.ts", "async confirm(): Promise<void> {", "async confirm(): Promise<void> { return;"],
    ["src/run/control.ts", "if (lock.isLost) throw lock.lost();", ""],
    ["src/run/lock.ts", "void lock.keepRenewing();", ""],
  ),
  mutant("left-as-found", "anyone's cordon is lifted", [
    "src/kube/marks.ts",
    "(has(node, OUR_CORDON) ? { unschedulable: null } : {})",
    "{ unschedulable: null }",
  ]),
  mutant("left-as-found", "holds are not put back", [
    "src/steps/upgrade/packages.ts",
    "() => facts.install.held",
    "() => []",
  ]),
  mutant("plan-writes", "a plan cleans up a host", [
    "src/app/plan.ts",
    "return preparePlan(site, request, await surveyCluster(",
    'await site.host("cp1").tidy(); return preparePlan(site, request, await surveyCluster(',
  ]),
  mutant("exit-0", "a failed run exits 0", [
    "src/run/runner.ts",
    "ExitCode.locked : ExitCode.failed",
    "ExitCode.locked : ExitCode.done",
  ]),
  mutant("secret", "nothing is masked", ["src/util/mask.ts", "if (secrets.length === 0) return data;", "return data;"]),
  mutant("leaderless-eviction", "leaders are not waited for", [
    "src/steps/gates/leaders.ts",
    "if (!isRenewing)",
    "if (false)",
  ]),
  mutant("stranded", "an API server keeps its clients while its etcd is replaced", [
    "src/steps/upgrade/stop-api-server.ts",
    "context.settings.stopApiServer &&",
    "false &&",
  ]),
  mutant("etcd-path", "etcd is left at the patch that it has", [
    "src/steps/upgrade/update-etcd.ts",
    "if (isWaived ||",
    "if (true ||",
  ]),
  mutant("undrained", "the drain moves nothing", [
    "src/steps/node/drain.ts",
    "if (due.length === 0) return left;",
    "return left;",
  ]),
  mutant("undrained", "a drain is believed for good", [
    "src/run/drained.ts",
    "if (run.survey.members.length === 1) return;",
    "return;",
  ]),
  mutant("sick-return", "no test pod is waited for", [
    "src/steps/gates/pod-start.ts",
    "(pod && hasStarted(pod))",
    "true",
  ]),
  mutant("watched", "finished nodes are not watched", [
    "src/run/invariants.ts",
    "if (isInService) await run.watch.awaitFinished(tools);",
    "",
  ]),
  mutant("exit-0", "a Node that reads Ready is believed", [
    "src/run/node-watch.ts",
    "return stopped ?? silent;",
    "return undefined;",
  ]),
  mutant(
    "stale-backup",
    "any backup is put back",
    ["src/survey/moved-manifests.ts", "if (backups.length === 0) return [];", "return backups;"],
    ["src/steps/index.ts", 'positionEntry(hostName).in(unfinished) ?? ""', '"kubeadm_upgrade"'],
  ),
  mutant("edit-kept", "a resumed run does not look for edits", [
    "src/app/plan.ts",
    "rewritten.length > 0 && !backTo",
    "rewritten.length > 0 && !backTo && !survey.unfinished",
  ]),
  mutant("hooks", "a node is given back without its closing hooks", [
    "src/run/give-back.ts",
    "if (!isOpen || hooks.length === 0) return [];",
    "return [];",
  ]),
  mutant(
    "task-once",
    "a resumed run forgets its finished tasks",
    ["src/plan/pending.ts", "planned.pending = !isDone(planned) &&", "planned.pending = true &&"],
    ["src/run/step-context.ts", "JSON.stringify([run.id,", "JSON.stringify([run.lock.epoch,"],
  ),
  mutant("hooks", "after_uncordon is left out", [
    "src/plan/host-tasks.ts",
    'hookTasks(vars, "kuberoll_after_uncordon")',
    "[]",
  ]),
  mutant("convergence", "an unfinished run blocks its own rerun", [
    "src/plan/checks/run-order.ts",
    "return unfinished.playbook === playbook &&",
    "return false &&",
  ]),
];
