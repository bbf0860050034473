const SHORTEST_SAMPLE_MS = 300;

interface Moment {
  run: number;
  real: number;
}

/** The run's time between events. On the fake it goes faster than real time, so its pace is measured. */
export class RunTime {
  private sampleStart: Moment | undefined;
  private latest: Moment | undefined;
  private paces: number[] = [];

  constructor(private readonly realNow: () => number = () => performance.now()) {}

  observe(run: number): void {
    const latest = { run, real: this.realNow() };
    const start = this.sampleStart ?? latest;
    const isSample = latest.real - start.real >= SHORTEST_SAMPLE_MS;
    if (isSample) this.paces = [...this.paces.slice(-2), (latest.run - start.run) / (latest.real - start.real)];
    this.sampleStart = isSample ? latest : start;
    this.latest = latest;
  }

  /** The slowest recent pace is used, so that one leap, such as a laptop's sleep, does not set the clock racing. */
  now(): number {
    if (!this.latest) return 0;
    const pace = this.paces.length < 2 ? 1 : Math.max(1, Math.min(...this.paces));
    return this.latest.run + pace * (this.realNow() - this.latest.real);
  }
}
