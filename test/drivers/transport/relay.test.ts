import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { localLink } from "../../../src/drivers/transport/local.js";
import { Processes } from "../../../src/drivers/transport/process.js";
import { openRelay, RELAY_PROGRAMS, type RelayProgram } from "../../../src/drivers/transport/relay.js";
import { StreamRefusedError } from "../../../src/drivers/transport/types.js";
import { has, Sandbox } from "./support/sandbox.js";
import { closedPort, listen } from "./support/servers.js";

function relay(port: number, program: string) {
  const processes = new Processes(new Sandbox().env);
  onTestFinished(() => processes.close());
  return openRelay(localLink(processes), "w1", "127.0.0.1", port, [program as RelayProgram]);
}

describe.each(RELAY_PROGRAMS.filter(has))("a relay by %s", (program) => {
  it("carries a request and its answer", async () => {
    const port = await listen(createServer((peer) => peer.once("data", (data) => peer.end(`got ${data}`))));
    const stream = await relay(port, program);
    // nc does not pass on the server's hanging up until its own input ends.
    if (program === "nc") stream.end("hello");
    else stream.write("hello");
    expect(await text(stream)).toBe("got hello");
  });

  it("says when nothing listens", async () => {
    await expect(relay(await closedPort(), program)).rejects.toThrow(StreamRefusedError);
  });

  it("ends with its stream, even if the server never hangs up", async () => {
    const port = await listen(createServer({ allowHalfOpen: true }));
    const running = () => Sandbox.processesWith("127.0.0.1").filter((line) => line.includes(String(port)));
    const stream = await relay(port, program);
    expect(running()).not.toEqual([]);
    stream.destroy();
    await vi.waitFor(() => expect(running()).toEqual([]), { timeout: 60_000, interval: 200 });
  });
});

it("says what to install when there is no relay program", async () => {
  await expect(relay(1, "no-such-program")).rejects.toMatchObject({ fix: expect.stringContaining("install one of") });
});
