const SHORTEST_SAMPLE_MS = 300;

/** The run's time between events. On the fake it goes faster than real time, so its pace is measured. */
export class RunTime {
  private first: { run: number; real: number } | undefined;
  private latest: { run: number; real: number } | undefined;
  private shown = 0;

  constructor(private readonly realNow: () => number = () => performance.now()) {}

  observe(run: number): void {
    this.latest = { run, real: this.realNow() };
    this.first ??= this.latest;
  }

  /** Forgets the pace, which a wait for the operator has skewed. */
  restart(): void {
    this.first = undefined;
  }

  /** Never goes back. */
  now(): number {
    const { first, latest } = this;
    if (!latest) return 0;
    const sampled = first && latest.real - first.real >= SHORTEST_SAMPLE_MS;
    const pace = sampled ? Math.max(1, (latest.run - first.run) / (latest.real - first.real)) : 1;
    this.shown = Math.max(this.shown, latest.run + pace * (this.realNow() - latest.real));
    return this.shown;
  }
}
