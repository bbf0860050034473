import type { Finding } from "./types.js";

/** A run may find this by asking the programs, though its plan did not. */
export const SETTING_REFUSED = "setting-refused";
/** A plan has only those that can be told without the new containerd. */
export const RUNTIME_SETTING_LOST = "runtime-setting-lost";

type Waivable = Pick<Finding, "id" | "subject" | "hosts">;

/** What the user has waived, each entry `ID` or `ID:SUBJECT`. */
export class Acceptance {
  private readonly general: ReadonlySet<string>;

  /**
   * `entries` hold everywhere, and those in `byHost` for that host alone.
   * What concerns no host in particular is for `owners` to waive: the control planes, or else all selected hosts.
   */
  constructor(
    readonly entries: readonly string[],
    private readonly byHost: ReadonlyMap<string, readonly string[]>,
    private readonly owners: readonly (readonly string[])[] = [[...byHost.keys()]],
  ) {
    this.general = new Set(entries);
  }

  covers({ id, subject, hosts }: Waivable): boolean {
    const exact = `${id}:${subject}`;
    if (this.general.has(id) || this.general.has(exact)) return true;
    const haveIt = (names: readonly string[]): boolean =>
      names.length > 0 && names.every((name) => this.byHost.get(name)?.some((it) => it === id || it === exact));
    if (!this.byHost.has(subject)) return hosts ? haveIt(hosts) : this.owners.some(haveIt);
    return haveIt([subject]) || [...this.byHost.values()].some((own) => own.includes(exact));
  }

  /** Turns waived blockers into warnings, and likewise the passing states that are the unfinished run's own doing. */
  apply(findings: readonly Finding[], isOwnDoing: (finding: Finding) => boolean): Finding[] {
    return findings.map((whole) => {
      const { hosts: _, ...finding } = whole;
      if (finding.ifAccepted !== undefined && this.covers(whole))
        return { ...finding, severity: "warning", accepted: true };
      return finding.severity === "blocker" && finding.transient && isOwnDoing(finding)
        ? { ...finding, severity: "warning" }
        : finding;
    });
  }

  /** What a resumed run inherits: each finding that was waived, and never a whole kind. */
  granted(findings: readonly Finding[]): string[] {
    const waived = findings.filter(({ id, accepted }) => accepted && this.general.has(id));
    const exact = [
      ...this.entries.filter((entry) => entry.includes(":")),
      ...waived.map((it) => `${it.id}:${it.subject}`),
    ];
    return [...new Set(exact)].filter((entry) => !/^run-(altered|stale):/.test(entry));
  }

  /** The entries that waive nothing, which is usually a typing error. */
  unused(findings: readonly Finding[]): string[] {
    const known = new Set(findings.flatMap(({ id, subject }) => [id, `${id}:${subject}`]));
    return this.entries.filter(
      (entry) => !known.has(entry) && ![SETTING_REFUSED, RUNTIME_SETTING_LOST].includes(entry.split(":")[0] ?? ""),
    );
  }
}
