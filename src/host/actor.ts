import type { AdminHost } from "./backend.js";

/** Who is at work, and where. */
export interface Actor {
  operator: string;
  /** Where the operator is not the account that kuberoll runs as: that account, and what named the operator. */
  account?: string;
  via?: string;
  adminHost: string;
}

/** The halves of `user@machine`. A directory's user may have an `@` of its own. */
export function accountOf(identity: string): { account: string; adminHost: string } {
  const [, account = identity, adminHost = ""] = identity.match(/^(.*)@(.*)$/s) ?? [];
  return { account, adminHost };
}

export function actorOf({ identity, actingFor }: Pick<AdminHost, "identity" | "actingFor">): Actor {
  const { account, adminHost } = accountOf(identity);
  return actingFor
    ? { operator: actingFor.name, account, via: actingFor.via, adminHost }
    : { operator: account, adminHost };
}

/** `ana@jump1`, or `ana (sudo, as root@jump1)`. */
export function actorName({ operator, account, via, adminHost }: Actor): string {
  const at = adminHost && `@${adminHost}`;
  return account === undefined ? operator + at : `${operator} (${via}, as ${account}${at})`;
}
