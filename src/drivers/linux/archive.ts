import { PassThrough } from "node:stream";
import { MANIFESTS_DIR } from "../../host/facts.js";
import { sh } from "../../util/shell.js";
import { FIND_PKI } from "./kubeadm.js";
import { failure, type Remote } from "./remote.js";

/** Links are followed, since one holds nothing. A snapshot is of no use without the keys, wherever they lie. */
const ARCHIVE = sh`cd /etc/kubernetes/ || exit 2
${FIND_PKI}
elsewhere() {
  [ ! -d "$pki" ] || echo "$pki"
  sed -n -E 's/^ *- "?--(encryption-provider-config|[a-z-]*(ca|cert|key)-?file)=([^"]*).*/\3/p' ${MANIFESTS_DIR}/*.yaml
}
{
  find -L . -path ./tmp -prune -o \( -type f -o -type d \) -print
  elsewhere | grep -v '^/etc/kubernetes/' | while IFS= read -r path; do find -L "$path" -type f; done
} 2>/dev/null | sort -u | tar --dereference --hard-dereference --no-recursion --transform='s,^\.,etc/kubernetes,' -czf - -T -`;

export async function* configArchive(remote: Remote): AsyncIterable<Uint8Array> {
  const stdout = new PassThrough();
  remote.transport.exec(ARCHIVE.text, { stdout }).then(
    // tar exits with 1 when a file changed as it was read, which leaves a whole archive.
    ({ code, stderr }) =>
      code > 1 ? stdout.destroy(failure(remote, "archive /etc/kubernetes", stderr)) : stdout.end(),
    (error: Error) => stdout.destroy(error),
  );
  yield* stdout;
}
