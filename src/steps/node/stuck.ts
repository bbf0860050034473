import type { Eviction, Holdup } from "../../kube/drain/eviction.js";
import { keyOf } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { formatDuration, MINUTE, SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { GivenUpError, StuckError } from "../step-error.js";

const ASK_AFTER_MS = 30 * SECOND;
const ASK_AGAIN_AFTER_MS = 5 * MINUTE;
const [WAIT, PUT_OFF] = [0, 1];

interface Question {
  withdrawal: AbortController;
  answer?: number;
}

export function sentenceOf({ pod, reason }: Holdup): string {
  return `${keyOf(pod)} ${reason}`;
}

export function keepsComingBack(hostName: string, pods: readonly Pod[]): StuckError {
  return new StuckError(`${hostName}: pods keep starting on it despite the cordon`, {
    details: pods.map((pod) => `${keyOf(pod)} must not go down with it.`),
    fix: "Pause what starts them, or give them `action: skip` in kuberoll_drain_rules, then run the same command again.",
  });
}

/** Decides what becomes of a drain that does not move: by its timeout, the drain rules, and the operator's choice. */
export class StuckDrain {
  private hasLimit = true;
  private isDeleting = false;
  /** The pod in front, and the stuck time at which the operator is asked about it. */
  private front: { pod: Pod; askAtMs: number } | undefined;
  private question: Question | undefined;

  constructor(
    private readonly context: StepContext,
    private readonly eviction: Eviction,
  ) {}

  async review(holdups: readonly Holdup[]): Promise<void> {
    const { eviction } = this;
    const { drainTimeoutMs } = this.context.settings;
    const others = holdups.filter(({ action, isTerminating }) => action !== "delete" || isTerminating);
    const isLate = eviction.stuckMs >= drainTimeoutMs;
    if (others.length === 0 && (isLate || this.isDeleting)) {
      // A workload's last ready pod gets a second timeout, for another to be ready.
      for (const { pod } of holdups) await eviction.delete(pod, isLate && this.isDeleting);
      if (isLate) eviction.stuckMs = 0;
      this.isDeleting = true;
    } else if (isLate && this.hasLimit) {
      throw this.stuck(`drain gave up after ${formatDuration(drainTimeoutMs)}`, others);
    } else {
      await this.consult(others);
    }
  }

  withdraw(): void {
    this.question?.withdrawal.abort();
    this.question = undefined;
  }

  private stuck(what: string, holdups: readonly Holdup[], Kind: typeof StuckError = StuckError): StuckError {
    return new Kind(`${this.context.hostName}: ${what}`, {
      details: holdups.slice(0, 10).map((holdup) => `${sentenceOf(holdup)}.`),
      fix: `${holdups[0]?.fix}, then run the same command again.`,
    });
  }

  /** An answer counts only for the pod that it was asked about. */
  private async consult(holdups: readonly Holdup[]): Promise<void> {
    const { eviction } = this;
    const [holdup] = holdups;
    if (!holdup || holdup.pod !== this.front?.pod) {
      this.withdraw();
      this.front = holdup && { pod: holdup.pod, askAtMs: eviction.stuckMs + ASK_AFTER_MS };
      return;
    }
    const answer = this.question?.answer;
    if (answer === undefined) return eviction.stuckMs >= this.front.askAtMs ? this.ask(holdup) : undefined;
    this.withdraw();
    this.front.askAtMs = eviction.stuckMs + ASK_AGAIN_AFTER_MS;
    if (answer === PUT_OFF) throw this.stuck("drain given up, as asked", holdups, GivenUpError);
    if (answer === WAIT) this.hasLimit = false;
    else await eviction.delete(holdup.pod, true);
  }

  private ask(holdup: Holdup): void {
    const { choose, hostName, run, cluster } = this.context;
    if (!choose || this.question) return;
    const { pod, isTerminating } = holdup;
    const past = cluster.budgetsOf(pod).length > 0 ? ", past its PodDisruptionBudget" : "";
    const choices = [
      "Go on waiting, with no time limit",
      run.mayPutOff() ? `Put ${hostName} off until the other nodes are done` : `Give up on ${hostName}`,
      ...(isTerminating ? [] : [`Delete ${keyOf(pod)}${past}`]),
    ];
    const question: Question = { withdrawal: new AbortController() };
    this.question = question;
    void choose(`${hostName}: ${sentenceOf(holdup)}.`, choices, question.withdrawal.signal).then((answer) => {
      question.answer = answer;
    });
  }
}
