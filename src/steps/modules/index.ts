import { renewCertificates } from "../certificates/renew.js";
import { renewKubeletCertificate } from "../certificates/renew-kubelet.js";
import { osPatch } from "../node/os-patch.js";
import { staticPod } from "../static-pod/index.js";
import type { Step } from "../step.js";
import { copy } from "./copy.js";
import { pause } from "./pause.js";
import { reboot } from "./reboot.js";
import { service } from "./service.js";
import { command, shell } from "./shell.js";
import { uri } from "./uri.js";
import { waitFor } from "./wait-for.js";

/** The steps that hooks may use, as well as playbooks. */
export const taskSteps: Step[] = [
  shell,
  command,
  copy,
  service,
  reboot,
  waitFor,
  uri,
  pause,
  osPatch,
  staticPod,
  renewCertificates,
  renewKubeletCertificate,
];
