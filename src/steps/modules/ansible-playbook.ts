import { z } from "zod";
import { ADMIN_HOST_NAMES } from "../../ansible/inventory/localhost.js";
import type { Draft } from "../../checks/findings.js";
import { type LocalResult, TIMED_OUT } from "../../host/backend.js";
import type { Survey } from "../../survey/types.js";
import { getOrSet } from "../../util/collections.js";
import { formatDuration, MINUTE } from "../../util/duration.js";
import { lastLines } from "../../util/text.js";
import type { CheckContext, HostOfPlay } from "../context.js";
import { defineStep } from "../step.js";
import { path, word } from "./argument-types.js";

const NOT_FOUND = 127;
/** Ansible's default for forks. */
const AT_ONCE = 5;
const LISTING_TIMEOUT_MS = 2 * MINUTE;

const tags = z.union([word, z.array(word).transform(String)], { error: "must be a tag, or a list of them" }).optional();
const argsSchema = z.strictObject({
  playbook: path.describe("An Ansible playbook, relative to this one."),
  extra_vars: z
    .record(z.string(), z.unknown(), { error: "must be a map" })
    .optional()
    .describe("More variables for it."),
  tags: tags.describe("As --tags."),
  skip_tags: tags.describe("As --skip-tags."),
});
type Args = z.infer<typeof argsSchema>;

/** A plan has one survey, and loads each playbook once. */
const listings = new WeakMap<Survey, Map<string, Promise<LocalResult>>>();

function variablesFor({ member, target }: HostOfPlay, args: Args | undefined): Record<string, unknown> {
  const role = member && (member.isControlPlane ? "control-plane" : "worker");
  return { kuberoll_node: member?.nodeName, kuberoll_role: role, kuberoll_version: target, ...args?.extra_vars };
}

function workerOf(context: Pick<CheckContext, "onAdminHost" | "host">): string {
  return context.onAdminHost ? "localhost" : context.host.name;
}

/** For each play. */
function hostsListedIn(listing: string): string[][] {
  const plays = [...listing.matchAll(/^ +hosts \(\d+\):\n((?: {6}\S+\n?)*)/gm)];
  return plays.map(([, hosts = ""]) => hosts.match(/\S+/g) ?? []);
}

/** Listing a playbook's hosts loads it with its roles and modules, as a syntax check does, and contacts no host. */
async function check(context: CheckContext<Args>): Promise<Draft[]> {
  const { ansible, survey } = context;
  const args = context.args ?? argsSchema.safeParse(context.knownArgs).data;
  const known = listings.get(survey) ?? new Map<string, Promise<LocalResult>>();
  listings.set(survey, known);
  const { code, stdout, stderr } = await getOrSet(known, `${context.directory} ${args?.playbook}`, () =>
    ansible.run({
      playbook: args?.playbook ?? ".",
      options: [args ? "--list-hosts" : "--version"],
      extraVars: variablesFor(context, args),
      environment: context.environment,
      timeoutMs: LISTING_TIMEOUT_MS,
    }),
  );
  if (code === NOT_FOUND) {
    const message = "A task needs ansible-playbook, which is not on this machine's PATH.";
    return [
      {
        id: "ansible-missing",
        severity: "blocker",
        message,
        fix: "Install ansible-core, or activate its virtual environment.",
      },
    ];
  }
  if (code !== 0) {
    const words = lastLines(stderr.slice(Math.max(0, stderr.search(/^\[?ERROR/m))) || stdout, 200).slice(0, 4);
    return [
      {
        id: "ansible-playbook-invalid",
        severity: "blocker",
        message: `Ansible cannot load ${args?.playbook ?? "playbooks"}: ${words.join(" ") || `exit code ${code}`}`,
        fix: "Correct it, or install the role or collection that it lacks.",
        ifAccepted: "The task fails, unless an earlier one has mended that.",
      },
    ];
  }
  const [plays, hostName] = [hostsListedIn(stdout), workerOf(context)];
  if (!args || plays.length === 0) return [];
  const hasLocalPlay = plays.some((hosts) => hosts.length > 0 && hosts.every((name) => ADMIN_HOST_NAMES.has(name)));
  if (hasLocalPlay && !ansible.addsLocalhost && !ADMIN_HOST_NAMES.has(hostName)) {
    return [
      {
        id: "ansible-play-skipped",
        severity: "blocker",
        message: `${args.playbook} has a play on localhost. The inventory lists that host, so the limit to ${hostName} leaves it out.`,
        fix: "Make it a play for the node, and give its tasks delegate_to: localhost.",
        ifAccepted: "That play does not run.",
      },
    ];
  }
  if (hasLocalPlay || plays.flat().includes(hostName)) return [];
  const message = `No play of ${args.playbook} is for ${hostName}, so it does nothing there.`;
  return [{ id: "ansible-playbook-idle", severity: "warning", message, fix: "If it should, correct its hosts." }];
}

/** A callback of the user's own may print no recap. */
function hasChanged(stdout: string): boolean {
  const counts = [...stdout.matchAll(/^\S+ +: ok=\d+ +changed=(\d+)/gm)];
  return !stdout.includes("PLAY RECAP") || counts.some(([, changed]) => changed !== "0");
}

export const ansiblePlaybook = defineStep<Args>({
  name: "ansible_playbook",
  summary: "Run an Ansible playbook.",
  title: ({ playbook }) => `Run ${playbook} with Ansible`,
  args: argsSchema,
  freeForm: "playbook",
  role: "task",
  anyHost: true,
  worksOffline: true,
  takesEnvironment: "anywhere",
  concurrency: () => AT_ONCE,
  typicalSeconds: () => 20,
  check,
  async apply(context) {
    const { args, environment, timeoutMs, run } = context;
    const { code, stdout, stderr } = await run.ansible.run({
      playbook: args.playbook,
      options: [
        ...(args.tags ? [`--tags=${args.tags}`] : []),
        ...(args.skip_tags ? [`--skip-tags=${args.skip_tags}`] : []),
      ],
      hostName: workerOf(context),
      extraVars: variablesFor(context, args),
      environment,
      timeoutMs,
      onLine: context.output,
    });
    const why =
      code === TIMED_OUT && timeoutMs ? `was stopped after ${formatDuration(timeoutMs)}` : `gave exit code ${code}`;
    return {
      changed: hasChanged(stdout),
      failed: code !== 0,
      msg: code === 0 ? "" : `ansible-playbook ${why}`,
      rc: code,
      stdout,
      stderr,
    };
  },
});
