import { SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { listOf } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { requireMember } from "../context.js";

/**
 * Waits for as long as restarting this host's etcd would cost the quorum. Steps that work offline ask this themselves:
 * unlike the runner's check, it lets them fix a member that is down, or an etcd that has no quorum to lose.
 */
export async function requireSpareEtcd(context: StepContext): Promise<void> {
  const { nodeName, components } = requireMember(context);
  if (!components.etcd) return;
  await context.waitUntil(
    async () => {
      const health = await attempt(() => context.host.etcdHealth());
      const voters = health.value?.members.filter(({ learner }) => !learner) ?? [];
      const down = voters.filter(({ healthy }) => !healthy).map(({ name }) => name);
      const isBareQuorum = voters.length - down.length === Math.floor(voters.length / 2) + 1;
      if (!isBareQuorum || down.length === 0 || down.includes(nodeName)) return undefined;
      return `etcd on ${listOf(down)} to be healthy, or this member cannot be spared`;
    },
    { pollMs: 2 * SECOND, fix: "Fix that control plane first, for instance by naming it in --limit." },
  );
}
