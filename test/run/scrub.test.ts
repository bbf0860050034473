import { expect, test } from "vitest";
import { failureOf } from "../../src/run/summary.js";
import { StepError } from "../../src/steps/step-error.js";

const shown = (line) =>
  failureOf(new StepError("failed", { logs: [{ title: "log", lines: [line] }] })).logs[0].lines[0];
const dump = "container &Container{Name:web,Image:web:1,Env:[]EnvVar{EnvVar{Name:V,Value:hunter2,ValueFrom:nil,},},";

test("a container that the kubelet quotes is cut down to its name", () => {
  expect(shown(`${dump}RestartPolicy:nil,} start failed in pod hello: ErrImagePull`)).toBe(
    "container web start failed in pod hello: ErrImagePull",
  );
});

test("its environment is hidden even when the journal has cut the line short", () => {
  expect(shown(dump.slice(0, -10))).not.toContain("hunter2");
});

test("credentials in URLs and flags are hidden", () => {
  expect(shown("GET https://ops:hunter2@proxy.example --token=hunter2")).toBe(
    "GET https://***@proxy.example --token=***",
  );
});
