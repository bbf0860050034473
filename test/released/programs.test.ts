import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { NEW, scenario } from "../support/scenario.js";
import { releasedBackend } from "./released-backend.js";

it("runs the example program", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  await import("./fixtures/library.mjs");
  expect(log.mock.calls.join("\n")).toMatch(/w2 is at 1.32.3.*The plan has [1-9].*left w1.*w2 is now at 1.33.4/s);
  expect(process.exitCode).toBe(0);
});

describe.each(["the built-in fake", "a backend written against that release's Host"])(
  "copied playbooks, on %s",
  (backend) => {
    async function run(s, name: string, flags = "") {
      const playbook = fileURLToPath(new URL(`fixtures/playbooks/${name}.yml`, import.meta.url));
      const backends = backend.includes("Host") ? [releasedBackend(s.world)] : undefined;
      const command = await s.run(`run ${playbook} --yes --json ${flags}`.trim(), { backends });
      expect(command.exits(0).summary.outcome).toBe("done");
      expect([s.cordoned(), s.marks(), s.truth.harms]).toEqual([[], [], []]);
    }
    const boots = (s) => s.truth.hosts().map(({ bootId }) => bootId);

    it("upgrade", async () => {
      const s = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
      await run(s, "upgrade", `--to ${NEW}`);
      s.expectUpgraded();
    });

    it.each(["reboot", "os-patch"])("%s", async (name) => {
      const s = scenario();
      const before = boots(s);
      await run(s, name);
      expect(boots(s).filter((id) => before.includes(id))).toEqual([]);
      expect(s.calls.filter(({ args }) => args[1]?.kind === "patch-os")).toHaveLength(name === "reboot" ? 0 : 3);
    });

    it("renew-certs", async () => {
      const s = scenario({ certificateDays: -3 });
      await s.world.advance(60_000);
      expect(s.truth.isApiUp).toBe(false);
      await run(s, "renew-certs");
      expect(s.truth.isApiUp).toBe(true);
    });

    it("static-pod", async () => {
      const pod = `{ apiVersion: v1, kind: Pod, metadata: { name: proxy }, spec: { containers: [{ name: c, image: "nginx:1.0.0" }] } }`;
      const s = scenario({ adminFiles: { "/proxy.yaml": pod } });
      await run(s, "static-pod", "-e src=/proxy.yaml");
      expect(s.truth.hosts().map(({ staticPods }) => staticPods.proxy?.version)).toEqual(["1.0.0", "1.0.0", "1.0.0"]);
    });
  },
);
