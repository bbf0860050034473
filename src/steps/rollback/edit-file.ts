import type { HostContext } from "../context.js";
/** Leaves a file that is missing, or that the change leaves as it is. Returns whether it wrote. */
export async function editFile(
  { host }: HostContext,
  path: string,
  change: (text: string) => string | Promise<string>,
): Promise<boolean> {
  const file = await host.readFile(path);
  const content = file && (await change(file.content));
  if (!file || content === undefined || content === file.content) return false;
  await host.writeFile(path, content, { mode: file.mode ?? "600" });
  return true;
}
