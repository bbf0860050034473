/** A group that has just ended, or that is root's, is passed over: its closed pipes end it. */
export function signalGroup(leader: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (leader) process.kill(-leader, signal);
  } catch {}
}
