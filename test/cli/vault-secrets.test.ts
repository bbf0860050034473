import { createCipheriv, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { scenario } from "../support/scenario.js";

const PASSWORD = "open sesame";

function encrypted(text: string): string {
  const salt = randomBytes(32);
  const keys = pbkdf2Sync(PASSWORD, salt, 10_000, 80, "sha256");
  const padding = 16 - (text.length % 16);
  const cipher = createCipheriv("aes-256-ctr", keys.subarray(0, 32), keys.subarray(64));
  const body = cipher.update(text + String.fromCharCode(padding).repeat(padding));
  const mac = createHmac("sha256", keys.subarray(32, 64)).update(body).digest();
  const parts = [salt, mac, body].map((part) => part.toString("hex"));
  return `$ANSIBLE_VAULT;1.1;AES256\n${Buffer.from(parts.join("\n")).toString("hex")}\n`;
}

function run(line: string, vault: string, vars = {}, shell: object[] = []) {
  const s = scenario({ vars, shell });
  const [file, password] = [s.write("vault.yml", encrypted(vault)), s.write("password", PASSWORD)];
  return s.run(`${line} -e @${file} --vault-password-file ${password}`);
}

it.each(["73914682", "0073914682", "73914682.50"])("masks the number %s in the plan and in output", async (pin) => {
  const vars = { kuberoll_before_drain: [{ name: "Unlock with {{ pin }}", shell: "unlock {{ pin }}" }] };
  const { text } = await run("run reboot --yes --json", `pin: ${pin}`, vars, [
    { match: "unlock", stdout: `got ${pin}` },
  ]);
  expect(text).toContain("Unlock with ********");
  expect(text).not.toContain("73914682");
});

it.each(["inventory", "inventory --json"])("masks a value in the ssh arguments that %s prints", async (line) => {
  const vars = { ansible_ssh_common_args: "-o ProxyCommand='gate --key {{ key }} %h'" };
  expect((await run(line, "key: k-73914682", vars)).exits(0).text).toContain("gate --key ******** %h");
});

it.each([
  ["an unknown tag", "a: 1\nkey: !zebra73", /vault.yml:2: not valid/],
  ["an alias", "a: 1\nkey: *zebra73", /vault.yml:2: not valid/],
  ["a bad duration", "kuberoll_soak: zebra73", /kuberoll_soak is "\*{8}"/],
  ["a bad duration with a quote in it", 'kuberoll_soak: zebra"73', /kuberoll_soak is "\*{8}"/],
  ["braces in a password", "kuberoll_soak: a{{zebra73}}b", /cannot render kuberoll_soak/],
])("does not quote the vault for %s", async (_, vault, message) => {
  const { text } = (await run("upgrade --to 1.33.4 --yes --json", vault)).exits(2);
  expect(text).toMatch(message);
  expect(text).not.toContain("zebra");
});

it.each([
  "{ shell: unlock zebra73 }",
  "{ shell: unlock zebra73 chdir=/srv }",
  "{ shell: 'unlock zebra73 {{ inventory_hostname }}' }",
  '{ command: { argv: [unlock, "zebra73\'s"] } }',
])("does not log the command of %s, a hook from the vault", async (task) => {
  const { text, events } = (await run("run reboot --yes --json", `kuberoll_before_drain: [${task}]`)).exits(0);
  expect(events.filter(({ message }) => message === "Run a command")).toHaveLength(3);
  expect(text).not.toContain("zebra");
});
