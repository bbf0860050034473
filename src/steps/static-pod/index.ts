import { posix } from "node:path";
import { z } from "zod";
import type { Draft } from "../../checks/findings.js";
import type { HostFile } from "../../host/facts.js";
import { isReady, keyOf } from "../../kube/objects.js";
import { InputError } from "../../util/errors.js";
import { decodeText } from "../../util/read-text.js";
import type { PlanContext, StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { fileContent, oneOf } from "../modules/argument-types.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { makeChange, pickUpChange, type Wanted } from "./change.js";
import { manifestDiff } from "./diff.js";
import { type DeclaredPod, declaredPod, declareTheSame, podKey, validateManifest } from "./manifest.js";
import { misplacement } from "./placement.js";
import { awaitPod, restartPod } from "./restart.js";
import { findManifest, isKubeadmPod, isSamePod, manifestsFolder, pathFor } from "./target.js";
import { mirrorPodKey, podIsUp, stateOf } from "./watch.js";

const NOT_A_NAME = { error: "must be the name of a pod or a file, with no folder and no dot in front" };

/** Empty text counts as not given, so that a playbook can pass on variables that may be unset. */
const args = z
  .strictObject({
    src: z.string({ error: "must be a path" }).default("").describe("A Pod manifest on the admin host."),
    content: fileContent.default("").describe("The manifest itself, as text or a map."),
    name: z
      .string(NOT_A_NAME)
      .regex(/^(\w[\w.~-]*)?$/, NOT_A_NAME)
      .default("")
      .describe("The pod's name, or its file's. The default is the name in the manifest."),
    state: oneOf("present", "absent", "restarted").default("present"),
  })
  .refine(({ state, src, content }) => state !== "present" || !src !== !content, {
    error: "needs either src or content, or name with state absent or restarted",
  })
  .refine(({ state, name, src, content }) => state === "present" || name || src || content, {
    error: "needs name, or the manifest, to know which pod is meant",
  });
type Args = z.infer<typeof args>;

interface Manifest {
  content: string;
  pod: DeclaredPod;
}

export const staticPod = defineStep({
  name: "static_pod",
  summary: "Add, change, remove or restart a static pod.",
  title({ state, name, src }) {
    const verb = { present: "Install", absent: "Remove", restarted: "Restart" }[state];
    return name || src ? `${verb} the static pod ${name || `of ${src}`}` : `${verb} a static pod`;
  },
  args,
  role: "task",
  effect: "restarts-static-pods",
  worksOffline: true,
  localFile: ({ src }) => src || undefined,
  typicalSeconds: () => 25,

  isNeeded(context) {
    const { args, survey, hostName } = context;
    const files = surveyedManifests(context);
    const wanted = resolve(context, wantedManifest(context), files);
    // A run that was killed has written the file, and not yet seen what came of it.
    if (survey.unfinished?.inProgress.some(({ host }) => host === hostName)) return true;
    if (!wanted && args.state === "restarted") refuseUnknownPod(context);
    if (!wanted?.pod || args.state !== "present") return wanted !== undefined;
    const key = mirrorPodKey(wanted.pod, requireMember(context).nodeName);
    const isUp = survey.cluster.value?.pods.some((pod) => keyOf(pod) === key && isReady(pod));
    return contentAt(files, wanted.path) !== wanted.content || !isUp;
  },

  describe(context) {
    const files = surveyedManifests(context);
    const wanted = resolve(context, wantedManifest(context), files);
    if (!wanted) return { detail: "no such pod here" };
    const { path, content } = wanted;
    if (context.args.state === "restarted") return { detail: `restart ${path}` };
    const old = contentAt(files, path);
    if (old === content) return { detail: `${path} is as wanted: wait for its pod` };
    if (old && content && declareTheSame(old, content)) return { detail: `change the comments or layout of ${path}` };
    const verb = old === undefined ? "add" : content === undefined ? "remove" : "change";
    return { detail: `${verb} ${path}`, diff: manifestDiff(path, old ?? "", content ?? "") };
  },

  check: ({ args, ...context }) => (args ? hazardsOf({ ...context, args }) : []),

  async apply(context) {
    const { state } = context.args;
    const manifest = wantedManifest(context);
    const begun = await pickUpChange(context, state === "present" ? manifest?.content : undefined);
    const files = await liveManifests(context);
    const wanted = begun ?? resolve(context, manifest, files);
    if (!wanted) return { changed: false };

    const { path, pod, content } = wanted;
    if (pod && state === "restarted") {
      await restartPod(context, pod);
      return { changed: true, path };
    }
    if (pod && !begun && contentAt(files, path) === content) {
      const { apiUp } = await stateOf(context, pod);
      await awaitPod(context, pod, podIsUp(context, pod, { needsApi: apiUp }));
      return { changed: false, path };
    }
    // The plan could not judge a manifest that an earlier task has made.
    const [hazard] = begun ? [] : hazardsOf(context);
    if (hazard && !context.run.acceptance.covers({ id: hazard.id, subject: context.hostName }))
      throw new StepError(hazard.message, { fix: hazard.fix });
    return { changed: true, path, backup_file: await makeChange(context, wanted) };
  },
});

function hazardsOf(context: PlanContext<Args>): Draft[] {
  const manifest = context.args.state === "present" ? wantedManifest(context) : undefined;
  return manifest ? misplacement(manifest.pod, manifest.content, requireMember(context), context.survey) : [];
}

function wantedManifest({ args: { src, content, state }, localFile }: PlanContext<Args>): Manifest | undefined {
  if (!src && !content) return undefined;
  const text = src ? decodeText(localFile(), src) : content;
  // A pod that is to go may well be one that is not valid.
  const pod = (state !== "present" && declaredPod(text)) || validateManifest(text, src || "content");
  return { content: text, pod };
}

/** Undefined when the pod to remove or restart is not on this host. */
function resolve(
  context: PlanContext<Args>,
  manifest: Manifest | undefined,
  files: readonly HostFile[],
): Wanted | undefined {
  const { args, hostName } = context;
  if (manifest && args.state === "present") {
    return { ...manifest, path: pathFor(manifest.pod, args.name || undefined, files, requireMember(context)) };
  }
  const file = args.name
    ? findManifest(files, args.name, hostName)
    : files.find(({ content }) => manifest && isSamePod(declaredPod(content), manifest.pod));
  if (!file) return undefined;
  const { path } = file;
  const pod = declaredPod(file.content);
  if (args.state === "restarted" && !pod?.alwaysRestarts) {
    const why = pod ? "its restartPolicy is not Always" : "it is not a Pod";
    throw new InputError(`${hostName}: ${path} cannot be restarted: ${why}`, { fix: "Remove it, then add it again." });
  }
  if (args.state === "restarted" || !pod) return { path, pod };

  // Removing a stray copy leaves the pod, so there is nothing to see go.
  if (files.some((other) => other !== file && isSamePod(declaredPod(other.content), pod))) return { path };
  if (isKubeadmPod(pod)) {
    throw new InputError(`${hostName}: ${podKey(pod)} is part of the control plane, and is not removed`, {
      fix: "To take a control plane out of the cluster, use kubeadm reset.",
    });
  }
  return { path, pod };
}

/** A misspelt name would otherwise restart nothing, and succeed. */
function refuseUnknownPod(context: PlanContext<Args>): void {
  const name = context.args.name || (wantedManifest(context)?.pod.name ?? "");
  const { members } = context.survey;
  if (members.some((member) => findManifest(member.facts?.node.manifests ?? [], name, member.name))) return;
  const known = members.flatMap(({ facts }) => facts?.node.manifests ?? []).map(({ path }) => posix.basename(path));
  throw new InputError(`No node has a static pod named ${name}`, {
    fix: `The manifests are: ${[...new Set(known)].sort().join(", ")}.`,
  });
}

function surveyedManifests(context: PlanContext<Args>): HostFile[] {
  return requireMember(context).facts?.node.manifests ?? [];
}

async function liveManifests(context: StepContext<Args>): Promise<HostFile[]> {
  const files = await context.host.readFolder(manifestsFolder(requireMember(context)));
  return files.filter(({ path }) => !posix.basename(path).startsWith("."));
}

function contentAt(files: readonly HostFile[], path: string): string | undefined {
  return files.find((file) => file.path === path)?.content;
}
