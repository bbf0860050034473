import { messageOf } from "./errors.js";

/** Something that was looked up, or why it could not be. A check that meets `error` must say that it could not run. */
export type Reading<T> = { value: T; error?: undefined } | { value?: undefined; error: string };

export async function attempt<T>(read: () => Promise<T>): Promise<Reading<T>> {
  try {
    return { value: await read() };
  } catch (error) {
    return { error: messageOf(error) };
  }
}
