import type { HttpRequest, HttpResponse } from "../host/types.js";

const MAX_REDIRECTS = 10;

/** Follows the redirects of a GET or HEAD. Headers carry tokens, so they and the body go only to the server named. */
export async function followingRedirects(
  first: HttpRequest,
  send: (request: HttpRequest) => Promise<HttpResponse & { location?: string }>,
): Promise<HttpResponse> {
  const mayFollow = ["GET", "HEAD"].includes(first.method?.toUpperCase() ?? "GET");
  let request = first;
  for (let redirects = 0; ; redirects++) {
    const { location: url, ...reply } = await send(request);
    if (!mayFollow || !url || !URL.canParse(url) || redirects === MAX_REDIRECTS) return reply;
    const isSameOrigin = URL.canParse(request.url) && new URL(url).origin === new URL(request.url).origin;
    request = isSameOrigin ? { ...request, url } : { ...request, url, headers: undefined, body: undefined };
  }
}
