import type { RunEvent } from "../../src/run/events.js";

/** Where one run's time went, in seconds. */
export interface Timing {
  /** By `play: step`, added up over hosts, so steps side by side come to more than the wall time. */
  steps: Record<string, number>;
  beforeSteps: number;
  afterSteps: number;
  /** Upper bounds, which overlap. */
  idle: { lateWaits: number; betweenSteps: number; journal: number };
  steady: number;
}

export function idleSeconds({ idle }: Timing): number {
  return idle.lateWaits + idle.betweenSteps + idle.journal;
}

export function timingOf(events: readonly RunEvent[], startedAt: number, endedAt: number): Timing {
  const steps: Record<string, number> = {};
  const idle = { lateWaits: 0, betweenSteps: 0, journal: 0 };
  let [play, steady, running] = ["", 0, 0];
  let firstStep: number | undefined;
  let lastStep: number | undefined;
  for (const event of events) {
    const time = Date.parse(event.time);
    if (event.type === "play-started") play = event.play;
    else if (event.type === "step-started") {
      firstStep ??= time;
      if (running++ === 0) idle.betweenSteps += (time - (lastStep ?? time)) / 1000;
    } else if (event.type === "step-finished") {
      running--;
      lastStep = time;
      steps[`${play}: ${event.step}`] = (steps[`${play}: ${event.step}`] ?? 0) + event.seconds;
    } else if (event.type === "waited") {
      idle.lateWaits += event.lateSeconds;
      steady += event.steadySeconds;
    } else if (event.type === "run-finished") idle.journal = event.summary.journalSeconds ?? 0;
  }
  const [beforeSteps, afterSteps] = [(firstStep ?? endedAt) - startedAt, endedAt - (lastStep ?? endedAt)];
  return { steps, beforeSteps: beforeSteps / 1000, afterSteps: afterSteps / 1000, idle, steady };
}

/** The time spent on the workers ahead of their drains, for the kubeadm of each minor that they skip. */
export function inServiceSeconds(events: readonly RunEvent[]): number {
  const plays = events.filter((event) => event.type === "play-started");
  const lasted = ({ play, time }: (typeof plays)[number], at: number): number =>
    play.includes("kubeadm only") ? Date.parse(plays[at + 1]?.time ?? time) - Date.parse(time) : 0;
  return plays.reduce((sum, play, at) => sum + lasted(play, at) / 1000, 0);
}
