import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { z } from "zod";
import { type HostFile, MANIFESTS_DIR } from "../../host/facts.js";
import { sh } from "../../util/shell.js";
import type { PlanContext, StepContext } from "../context.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { fileContent, flag, path, text, word } from "./argument-types.js";
import { placeOfWork, runOnAdminHost } from "./place-of-work.js";

const NOT_A_MODE = { error: 'must be octal and in quotes, such as "0644"' };
/** YAML has already read `0644` as 420. A bare `644` or `400` is decimal, and never what was meant. */
const modeAsNumber = z
  .int(NOT_A_MODE)
  .refine((mode) => mode >= 0 && mode <= 0o777 && !/^[45][04][04]$/.test(String(mode)), NOT_A_MODE);
const mode = z
  .union([z.string().regex(/^0?[0-7]{3,4}$/, NOT_A_MODE), modeAsNumber], NOT_A_MODE)
  .transform((value) => (typeof value === "number" ? value : Number.parseInt(value, 8)).toString(8).padStart(3, "0"));

const args = z
  .strictObject({
    dest: path
      .refine((dest) => !posix.normalize(dest).startsWith(`${MANIFESTS_DIR}/`), {
        error: "is a static pod's manifest: use the step static_pod, which can roll back",
      })
      .describe("The file to write, or with src a folder that ends in /."),
    src: word.optional().describe("A file on the admin host, relative to the playbook."),
    content: fileContent.optional().describe("The file's text."),
    mode: mode.optional().describe('Octal, such as "0644".'),
    owner: text.optional(),
    group: text.optional(),
    force: flag.default(true).describe("With false, a file that exists is left alone."),
  })
  .refine(({ src, content }) => (src === undefined) !== (content === undefined), {
    error: "needs either src or content",
  })
  .refine(({ src, dest }) => src !== undefined || !dest.endsWith("/"), {
    error: "needs a file's name in dest when it is given content",
  });
type Args = z.infer<typeof args>;

export const copy = defineStep({
  name: "copy",
  summary: "Write a file.",
  title: (args) => `Write ${destinationOf(args)}`,
  args,
  role: "task",
  anyHost: true,
  worksOffline: true,
  localFile: ({ src }) => src,
  describe(context) {
    contentOf(context);
    return { detail: destinationOf(context.args) };
  },
  async apply(context) {
    const dest = destinationOf(context.args);
    if (!context.args.force && (await placeOfWork(context).exists(dest))) return { changed: false, dest };
    const content = contentOf(context);
    const changed = await (context.onAdminHost ? copyToAdminHost : copyToHost)(context, dest, content);
    return { changed, dest, size: content.length, checksum: createHash("sha1").update(content).digest("hex") };
  },
});

function destinationOf({ dest, src = "" }: Args): string {
  return dest.endsWith("/") ? dest + posix.basename(src) : dest;
}

function contentOf({ args, localFile }: PlanContext<Args>): Buffer {
  return args.src === undefined ? Buffer.from(args.content ?? "") : Buffer.from(localFile());
}

async function copyToHost(context: StepContext<Args>, dest: string, content: Buffer): Promise<boolean> {
  const { host, args } = context;
  const before = await host.readFile(dest);
  const looksSame = readsAs(before, content) && (!args.mode || Number(args.mode) === Number(before?.mode));
  if (looksSame && (await isSameInDetail(context, dest, content))) return false;

  await host.writeFile(dest, content, {
    mode: args.mode ?? before?.mode ?? "644",
    owner: args.owner,
    group: args.group,
  });
  if (!readsAs(await host.readFile(dest), content)) {
    throw new StepError(`${dest} does not hold what was just written to it`, { fix: "Look for what else writes it." });
  }
  return true;
}

/** A host may leave out a file's NUL bytes as it reads it. */
function readsAs(file: HostFile | undefined, content: Buffer): boolean {
  if (file?.content === content.toString()) return true;
  return file?.content === Buffer.from(content.filter((byte) => byte !== 0)).toString();
}

/** Reading a file as text shows neither its owner nor the bytes that are not text. */
async function isSameInDetail({ args, runJob }: StepContext<Args>, dest: string, content: Buffer): Promise<boolean> {
  if (isUtf8(content) && !content.includes(0) && !args.owner && !args.group) return true;
  const script = sh`stat -L -c '%U %u %G %g' -- ${dest} && sha256sum < ${dest}`;
  const { stdout } = await runJob({ kind: "shell", script, environment: {} });
  const [user, userId, group, groupId, digest] = stdout.split(/\s+/);
  return (
    digest === createHash("sha256").update(content).digest("hex") &&
    [undefined, user, userId].includes(args.owner) &&
    [undefined, group, groupId].includes(args.group)
  );
}

async function copyToAdminHost({ admin, args }: StepContext<Args>, dest: string, content: Buffer): Promise<boolean> {
  const isSame = (await admin.exists(dest)) && content.equals(await buffer(admin.readFile(dest)));
  if (!isSame) await admin.saveFile(dest, inOnePiece(content));
  for (const [program, value] of Object.entries({ chown: args.owner, chgrp: args.group, chmod: args.mode })) {
    if (value) await runOnAdminHost(admin, sh`${program} -- ${value} ${dest}`);
  }
  return !isSame;
}

async function* inOnePiece(content: Uint8Array): AsyncIterable<Uint8Array> {
  yield content;
}
