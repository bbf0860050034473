import { z } from "zod";

/** What the journal and the history keep of where a run that changes versions came from. */
export const originSchema = z.object({
  /** The control plane's version if the run changes that, and else the newest of the kubelets that it changes. */
  from: z.string().optional(),
  /** The newest that the control plane had, whether or not the run changes it. */
  controlPlaneFrom: z.string().optional(),
  /** It is a rollback. */
  goesBack: z.boolean().optional(),
});
export type RunOrigin = z.infer<typeof originSchema>;

export function runOriginIn({ from, controlPlaneFrom, goesBack }: RunOrigin = {}): RunOrigin {
  return { from, controlPlaneFrom, goesBack };
}
