export default function requireCluster(): void {
  if (process.env.KUBEROLL_E2E_INVENTORY) return;
  throw new Error(
    "The end-to-end tests need a cluster. Run `npm run test:lab`, which makes one, " +
      "or set KUBEROLL_E2E_INVENTORY to the inventory of one that you can afford to lose.",
  );
}
