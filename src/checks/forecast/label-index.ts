import { selects } from "../../kube/objects.js";
import type { LabelSelector, Labels } from "../../kube/types.js";
import { getOrSet, groupBy } from "../../util/collections.js";

/** Answers label selectors without reading every item each time. */
export class LabelIndex<T> {
  private readonly byKey = new Map<string, Map<string | undefined, T[]>>();

  constructor(
    readonly items: readonly T[],
    private readonly labelsOf: (item: T) => Labels | undefined,
  ) {}

  select(selector: LabelSelector | null | undefined): T[] {
    return selector ? this.narrow(selector).filter((item) => selects(selector, this.labelsOf(item))) : [];
  }

  /** Holds every match, and is `items` itself when the selector names no label's value. */
  narrow({ matchLabels = {}, matchExpressions = [] }: LabelSelector): readonly T[] {
    const choices = [
      ...Object.entries(matchLabels).map(([key, value]) => this.having(key, value)),
      ...matchExpressions
        .filter(({ operator }) => operator === "In")
        .map(({ key, values }) => [...new Set(values)].flatMap((value) => this.having(key, value))),
    ];
    return choices.reduce((fewest, choice) => (choice.length < fewest.length ? choice : fewest), this.items);
  }

  private having(key: string, value: string): readonly T[] {
    return getOrSet(this.byKey, key, () => groupBy(this.items, (item) => this.labelsOf(item)?.[key])).get(value) ?? [];
  }
}
