import { hostContract } from "../../host/contract.js";
import { setUp } from "./support.js";

hostContract("a fake host", async () => {
  const { host, session } = setUp();
  return { controlPlane: host("cp1"), worker: host("w1"), runsShell: false, close: () => session.close() };
});
