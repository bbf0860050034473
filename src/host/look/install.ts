import { type InstallFacts, PACKAGE_NAMES } from "../facts.js";
import { type Sections, withoutCredentials } from "../remote.js";
import { keyringExpiry } from "./openpgp.js";

const LEGACY = /(?:apt|yum)\.kubernetes\.io|packages\.cloud\.google\.com|\/kubernetes\/(?:apt|yum)\b|kubernetes-el7/;

export function readInstall(found: Sections): InstallFacts {
  const packages = found.lines("packages").map((line) => line.split(" "));
  const [repository] = found.all("repository");
  const url = withoutCredentials(repository?.body.trim() ?? "");
  return {
    kind: found.text("owner") as InstallFacts["kind"],
    held: PACKAGE_NAMES.filter((wanted) => packages.some(([name, , hold]) => name === wanted && hold === "held")),
    interrupted: found.has("interrupted") || packages.some(([, , , state]) => state === "broken"),
    repository: repository && {
      file: repository.subject,
      url,
      legacy: LEGACY.test(url),
      keyExpires: keyringExpiry(Buffer.from(found.text("key"), "base64")),
    },
  };
}
