import type { Finding } from "../checks/types.js";

/** What the user has waived, each entry `ID` or `ID:SUBJECT`. */
export class Acceptance {
  private readonly general: ReadonlySet<string>;
  private readonly anywhere: ReadonlySet<string>;

  /** An entry in a host's variables covers that host, and any subject that is not a host. */
  constructor(
    readonly entries: readonly string[],
    private readonly byHost: ReadonlyMap<string, readonly string[]>,
  ) {
    this.general = new Set(entries);
    this.anywhere = new Set([...byHost.values()].flat());
  }

  covers({ id, subject }: Pick<Finding, "id" | "subject">): boolean {
    const own = this.byHost.get(subject);
    return [id, `${id}:${subject}`].some(
      (entry) => this.general.has(entry) || (own && entry === id ? own.includes(entry) : this.anywhere.has(entry)),
    );
  }

  /** Turns waived blockers into warnings, and likewise the passing states of subjects that the run will mend. */
  apply(findings: readonly Finding[], willMend: (subject: string) => boolean): Finding[] {
    return findings.map((finding) => {
      if (finding.ifAccepted !== undefined && this.covers(finding))
        return { ...finding, severity: "warning", accepted: true };
      return finding.severity === "blocker" && finding.transient && willMend(finding.subject)
        ? { ...finding, severity: "warning" }
        : finding;
    });
  }

  /** The entries that waive nothing, which is usually a typing error. */
  unused(findings: readonly Finding[]): string[] {
    const known = new Set(findings.flatMap(({ id, subject }) => [id, `${id}:${subject}`]));
    return this.entries.filter((entry) => !known.has(entry));
  }
}
