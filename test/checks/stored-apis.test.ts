import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { inventoryFromText, loadPlaybook, openSite, planRun } from "../../src/index.js";
import { scenario } from "../support/scenario.js";

const GROUP = "flowcontrol.apiserver.k8s.io";
const TO = "--to 1.32.3";
const flow = (version = "v1beta3", name = "batch") =>
  `---\n# Source: flows.yaml\napiVersion: ${GROUP}/${version}\nkind: FlowSchema\nmetadata:\n  name: ${name}\n`;
const cluster = (helm, more = {}) => scenario({ version: "1.31.4", helm, ...more });
const stored = (plan, severity) => plan.findings(severity).filter((it) => /^(removed-api|check-skipped)/.test(it));
const reads = (s) => s.calls.filter(({ method }) => method === "apiGet").map(({ request }) => request.path);

describe("a Helm release with an API that the path removes", () => {
  it.each(["secret", "configmap"])("blocks, by name, when stored as a %s", async (driver) => {
    const s = cluster([{ name: "shop/flows", revision: 3, driver, manifest: flow() + flow("v1", "fine") }]);
    const plan = (await s.plan(TO)).exits(3);
    expect(plan.findings()).toEqual(["removed-api-helm shop/flows"]);
    const { message, fix } = plan.json.findings[0];
    expect(message).toBe(
      `Helm release shop/flows (revision 3, deployed) holds FlowSchema batch as ${GROUP}/v1beta3, which is gone in 1.32.`,
    );
    expect(fix).toContain(`\`${driver === "secret" ? "" : "HELM_DRIVER=configmap "}helm upgrade flows CHART -n shop\``);
    (await s.upgrade(`${TO} --accept removed-api-helm:shop/flows`)).exits(0);
  });

  const [OLD, NEW] = [{ manifest: flow() }, { manifest: flow("v1") }];
  const hook = (event) => ({ hooks: [{ events: [event], manifest: flow() }] });
  const asList = JSON.stringify({ kind: "List", items: [{ apiVersion: `${GROUP}/v1beta3`, kind: "FlowSchema" }] });
  const quoted = `apiVersion: v1\nkind: ConfigMap\ndata:\n  example: |\n${flow().replace(/^/gm, "    ")}`;
  it.each([
    ["upgraded since", [{ ...OLD, status: "superseded" }, NEW], undefined],
    ["upgraded since a failure", [{ ...OLD, status: "failed" }, NEW], undefined],
    ["whose upgrade failed", [OLD, { ...NEW, status: "failed" }], "blocker"],
    ["whose upgrade is pending", [OLD, { ...OLD, status: "pending-upgrade" }], "blocker"],
    ["that never deployed", [{ ...OLD, status: "failed" }], "blocker"],
    ["only in a failed upgrade", [NEW, { ...OLD, status: "failed" }], "warning"],
    [
      "uninstalled, with its history kept",
      [
        { ...OLD, status: "failed" },
        { ...OLD, status: "uninstalled" },
      ],
      undefined,
    ],
    ["in a hook for its deletion", [hook("pre-delete")], "warning"],
    ["in a hook that has had its turn", [hook("post-install")], undefined],
    ["in a List", [{ manifest: asList }], "blocker"],
    ["with CRLF", [{ manifest: (flow("v1") + flow()).replaceAll("\n", "\r\n") }], "blocker"],
    ["stored without gzip", [{ record: btoa(JSON.stringify(OLD)) }], "blocker"],
    ["only as text in a ConfigMap", [{ manifest: quoted }], undefined],
    ["that went in an earlier upgrade", [{ manifest: flow("v1beta2") }], undefined],
  ])("%s", async (_, revisions, severity) => {
    const s = cluster(revisions.map((each, at) => ({ name: "shop/flows", revision: 9 + at, ...each })));
    const plan = await s.plan(TO);
    for (const each of ["blocker", "warning"])
      expect(stored(plan, each)).toEqual(each === severity ? ["removed-api-helm shop/flows"] : []);
  });

  it("is found among more than a page of others, without fetching a superseded revision", async () => {
    const others = Array.from({ length: 510 }, (_, at) => ({ name: `apps/app${at}` }));
    const history = [{ status: "superseded" }, { revision: 2 }].map((it) => ({ name: "shop/flows", ...OLD, ...it }));
    const s = cluster([...others, ...history]);
    expect((await s.plan(TO)).findings()).toEqual(["removed-api-helm shop/flows"]);
    expect(reads(s).filter((path) => path.includes("flows.v"))).toEqual([
      "/api/v1/namespaces/shop/secrets/sh.helm.release.v1.flows.v2",
    ]);
  });

  it("is not looked for on a path that removes no API", async () => {
    const s = cluster([{ name: "shop/flows", ...OLD }], { version: "1.31.2" });
    (await s.plan("--to 1.31.4")).exits(0);
    expect(reads(s).filter((path) => /secrets|flowschemas/.test(path))).toEqual([]);
  });

  it("blocks as unchecked if Secrets cannot be listed", async () => {
    const s = cluster([]);
    s.intercept(({ request }) => (request?.path.includes("secrets") ? { status: 500 } : undefined));
    expect((await s.plan(TO)).exits(3).findings()).toEqual(["check-skipped cluster"]);
  });
});

describe("what else a Helm release holds", () => {
  const MARKER = "hunter2-marker";
  const secret = `---\napiVersion: v1\nkind: Secret\nstringData:\n  note: ${GROUP}/v1beta3\n  password: ${MARKER}\n`;
  const helm = [
    { name: "a/not-json", record: gzipSync(`${MARKER} {`).toString("base64") },
    { name: "a/not-yaml", manifest: `${flow()}spec: [${MARKER}\n}` },
    { name: "a/cut-short", record: gzipSync(MARKER).subarray(0, 20).toString("base64") },
    { name: "a/huge", record: gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }).toString("base64") },
    { name: "shop/flows", manifest: `${secret}${flow()}spec:\n  user: ${MARKER}\n`, values: { password: MARKER } },
  ];
  const applied = [{ apiVersion: `${GROUP}/v1beta3`, kind: "FlowSchema", metadata: { name: "x" }, spec: { MARKER } }];

  it("may be damaged without hiding the others or stopping the plan", async () => {
    const plan = (await cluster(helm).plan(`${TO} --accept removed-api-helm`)).exits(0);
    const reasons = plan.json.findings.filter(({ id }) => id === "check-skipped").map(({ message }) => message);
    expect(reasons).toEqual([
      expect.stringMatching(/a\/cut-short .*damaged/),
      expect.stringMatching(/a\/huge .*over 64 MiB/),
      expect.stringMatching(/a\/not-json .*damaged/),
      expect.stringMatching(/a\/not-yaml .*not valid YAML/),
    ]);
    expect(plan.findings("warning")).toContain("removed-api-helm shop/flows");
  });

  it("is never shown or saved", async () => {
    const s = cluster(helm, { applied });
    const flags = `${TO} -v --accept removed-api-helm`;
    const lines = [
      `plan --out ${s.directory}/plan.json`,
      "plan --json",
      "plan --markdown",
      "rehearse",
      "upgrade --yes",
    ];
    const texts = [];
    for (const line of lines) texts.push((await s.run(`${line} ${flags}`)).exits(0).text);
    const files = readdirSync(s.directory, { recursive: true }).map((name) => join(s.directory, name));
    texts.push(...files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "latin1")));
    expect(texts.filter((text) => text.includes("shop/flows")).length).toBeGreaterThan(lines.length);
    // The last two are how a gzipped record begins, in a ConfigMap and in a Secret.
    expect(texts.filter((text) => new RegExp(`${MARKER}|H4sIAAAA|SDRzSUFB`).test(text))).toEqual([]);
  });

  it("is not kept in the survey", async () => {
    const { world } = cluster(helm, { applied });
    const inventory = inventoryFromText(
      "cp1 ansible_connection=fake\nw1 ansible_connection=fake\nw2 ansible_connection=fake\n",
    );
    const site = await openSite(await inventory, { backends: [world.backend()] });
    const { survey } = await planRun(site, { playbook: loadPlaybook("upgrade"), to: "1.32.3" }).finally(site.close);
    const kept = inspect(survey, { depth: null, maxArrayLength: null, maxStringLength: null });
    expect(kept).toContain("'batch'");
    expect(kept).not.toMatch(new RegExp(`${MARKER}|H4sIAAAA|SDRzSUFB`));
  });
});

describe("an object that kubectl applied", () => {
  const object = (version, name, servedAs?) => ({
    apiVersion: `${GROUP}/${version}`,
    kind: "FlowSchema",
    metadata: { name },
    servedAs,
  });

  it("only warns, and only of a version that this upgrade removes", async () => {
    const s = cluster([], { applied: [object("v1beta3", "old"), object("v1", "new"), object("v1beta2", "older")] });
    const plan = (await s.plan(TO)).exits(0);
    expect(stored(plan, "warning")).toEqual(["removed-api-applied flowschema/old"]);
    expect(plan.text).toContain(`Change its manifest to ${GROUP}/v1, and`);
    expect(reads(s).filter((path) => path.includes("beta3"))).toEqual([]);
  });

  it("is listed through a beta that is not deprecated yet, where there is no v1", async () => {
    const s = cluster([], { version: "1.28.15", applied: [object("v1beta2", "old", `${GROUP}/v1beta3`)] });
    expect(stored(await s.plan("--to 1.29.15"), "warning")).toEqual(["removed-api-applied flowschema/old"]);
    expect(reads(s).filter((path) => path.includes(`${GROUP}/v1beta2`))).toEqual([]);
  });
});
