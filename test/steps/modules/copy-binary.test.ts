import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { copy } from "../../../src/steps/modules/copy.js";
import { isLinux, sandbox } from "../../drivers/linux/support.js";

test.runIf(isLinux)("copy writes a binary file on a real shell, and sees a change in its NUL bytes", async () => {
  const { host, remote, root } = sandbox();
  const dest = "/etc/kubernetes/blob";
  const apply = (bytes: number[]) =>
    copy.apply({
      host,
      args: copy.args.parse({ src: "blob", dest }),
      localFile: () => Buffer.from(bytes),
      runJob: ({ script }) => remote.transport.exec(script),
    });
  for (const bytes of [
    [0xc3, 0, 0xa9, 0xff],
    [65, 0, 66],
    [65, 66, 0],
  ]) {
    expect(await apply(bytes)).toMatchObject({ changed: true });
    expect([...readFileSync(root + dest)]).toEqual(bytes);
    expect(await apply(bytes)).toMatchObject({ changed: false });
  }
});
