import { unwatchFile, watchFile } from "node:fs";
import type { InventoryHost } from "../../ansible/inventory/types.js";
import type { BackendContext, BackendSession } from "../../host/backend.js";
import type { Host } from "../../host/types.js";
import { SECOND } from "../../util/duration.js";
import { openFromInventory } from "./backend.js";
import { specFromInventory } from "./inventory.js";
import { StateFile } from "./state-file.js";
import type { FakeWorld } from "./world.js";

/** A session that follows `fake_state` as another process writes it. Each new state ends the watches on the last. */
export function openWatcher(context: BackendContext): BackendSession {
  const { stateFile } = specFromInventory(context.inventory);
  const first = openFromInventory(context);
  if (!stateFile) return first;
  const file = new StateFile(stateFile);
  let world: FakeWorld | undefined;
  let session = first;
  function reload(): void {
    try {
      const next = file.load();
      if (!next) return;
      session = next.open();
      world?.expireWatches();
      world = next;
    } catch {
      // The last good state stays on view.
    }
  }
  reload();
  watchFile(stateFile, { interval: SECOND, persistent: false }, reload);

  function host(entry: InventoryHost): Host {
    return new Proxy(session.host(entry), {
      get(_first, name): unknown {
        const current = session.host(entry);
        const value: unknown = Reflect.get(current, name);
        return typeof value === "function" ? value.bind(current) : value;
      },
    });
  }
  async function close(): Promise<void> {
    if (stateFile) unwatchFile(stateFile, reload);
    await Promise.all([first.close(), session.close()]);
  }
  return { host, clock: first.clock, admin: first.admin, close };
}
