import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const pagesIn = (folder, recursive = true) =>
  readdirSync(join(ROOT, folder), { recursive, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

it("has no link that leads nowhere", () => {
  const links = [...pagesIn(".", false), ...pagesIn("docs"), ...pagesIn("test")].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  const leadsSomewhere = ({ target, anchor }) =>
    existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
  expect(links.length).toBeGreaterThan(50);
  expect(links.filter((link) => !leadsSomewhere(link))).toEqual([]);
});
