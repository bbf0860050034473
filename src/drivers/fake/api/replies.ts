import type { ApiResponse, Status } from "../../../kube/types.js";

const REASONS: Record<number, string> = {
  400: "BadRequest",
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  405: "MethodNotAllowed",
  409: "Conflict",
  410: "Expired",
  422: "Invalid",
  429: "TooManyRequests",
  500: "InternalError",
  503: "ServiceUnavailable",
};

export function failure(code: number, message: string, more?: Status): ApiResponse & { body: Status } {
  const body = { kind: "Status", status: "Failure", code, reason: REASONS[code], message, ...more };
  return { status: code, body };
}

export function success(code: number): ApiResponse {
  return { status: code, body: { kind: "Status", status: "Success", code } };
}
