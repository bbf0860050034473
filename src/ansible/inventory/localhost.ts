/** What a pattern, `hostvars` and `delegate_to` call the admin host, which needs no line in the inventory. */
export const LOCALHOST = "localhost";
export const ADMIN_HOST_NAMES: ReadonlySet<string> = new Set([LOCALHOST, "127.0.0.1"]);
