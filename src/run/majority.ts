/** Asks all at once, and answers as soon as a majority of `size` has agreed, so that one dead host delays nothing. */
export function onMajority<T>(
  voters: readonly T[],
  size: number,
  ask: (voter: T) => Promise<boolean>,
): Promise<boolean> {
  const needed = Math.floor(size / 2) + 1;
  return new Promise((resolve) => {
    let agreed = 0;
    const votes = voters.map(async (voter) => {
      if ((await ask(voter).catch(() => false)) && ++agreed >= needed) resolve(true);
    });
    void Promise.all(votes).then(() => resolve(false));
  });
}
