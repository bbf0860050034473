import { expect, it } from "vitest";
import { actingFor } from "../../../src/drivers/admin/acting-for.js";
import { actorName, actorOf } from "../../../src/host/actor.js";

it.each([
  ["root@jump", {}, "root@jump"],
  ["root@jump", { SUDO_USER: "ana" }, "ana (sudo, as root@jump)"],
  ["root@jump", { SUDO_USER: "root" }, "root@jump"],
  ["root@jump", { GITHUB_ACTOR: "ana" }, "root@jump"],
  ["root@ci", { GITLAB_CI: "true", GITLAB_USER_LOGIN: "ana", SUDO_USER: "runner" }, "ana (GitLab CI, as root@ci)"],
  [
    "runner@ci",
    { GITHUB_ACTIONS: "true", GITHUB_ACTOR: "ana", GITHUB_TRIGGERING_ACTOR: "bo" },
    "bo (GitHub Actions, as runner@ci)",
  ],
  ["jenkins@ci", { JENKINS_URL: "https://ci" }, "jenkins@ci"],
  ["root@jump", { SUDO_USER: "a\n\x1b[2J" }, "a \\u001b[2J (sudo, as root@jump)"],
])("names %s with %j", (identity, env, name) => {
  expect(actorName(actorOf({ identity, actingFor: actingFor(identity.split("@")[0] ?? "", env) }))).toBe(name);
});

it("keeps a directory's domain with its user", () => {
  expect(actorOf({ identity: "ana@corp.example@jump" })).toEqual({ operator: "ana@corp.example", adminHost: "jump" });
});
