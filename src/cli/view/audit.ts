import type { Action, Origin } from "../../run/events.js";

/** Each with its name. */
export function originFacts(origin: Origin | undefined): [string, string][] {
  if (!origin) return [];
  const { operator, account, via, adminHost, command, reason, version } = origin;
  const facts = {
    Operator: account === undefined ? operator : `${operator} (${via}, as ${account})`,
    "Admin host": adminHost,
    Command: command,
    Reason: reason,
    kuberoll: version,
  };
  return Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1]));
}

export function actionWords({ message, directory }: Action): string {
  return directory ? `${message} in ${directory}` : message;
}
