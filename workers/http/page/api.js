// Calls the API, as whoever has signed in.

const PATIENCE_SECONDS = 60;

export const session = {};

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function queryOf(values) {
  const given = Object.entries(values ?? {}).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export async function send(method, path, options = {}) {
  const proof = session.csrf_token;
  const reply = await request(method, path, options);
  if (reply.ok) return reply;
  if (reply.status === 401 && path !== "session") dispatchEvent(new Event("signedout"));
  if (reply.status === 403 && method !== "GET") {
    const name = session.name;
    await followSignIn();
    if (session.name !== name) throw new ApiError(401, `Another tab has signed in as ${session.name}. Try again to do this as ${session.name}.`);
    if (session.csrf_token !== proof) return send(method, path, options);
  }
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, problem.detail ?? "The server could not do that. Try again.");
}

function request(method, path, { query, json, body, headers, signal }) {
  headers = { ...headers, "x-csrf-token": session.csrf_token ?? "" };
  if (json) [body, headers["content-type"]] = [JSON.stringify(json), "application/json"];
  return fetch(`v1/${path}${queryOf(query)}`, { method, headers, body, signal }).catch((error) => {
    const cause = error.name === "TimeoutError" ? "The server takes too long to answer." : "The server does not answer.";
    throw new ApiError(0, `${cause} Check that lexstream is running, and try again.`);
  });
}

/** All tabs share one cookie, so signing in again in any of them changes this one's session. */
export async function followSignIn() {
  const now = await get("session").catch(() => null);
  if (!now || now.csrf_token === session.csrf_token) return;
  Object.assign(session, now);
  dispatchEvent(new Event("signedin"));
}

const inTime = (signal) => AbortSignal.any([AbortSignal.timeout(1000 * PATIENCE_SECONDS), signal].filter(Boolean));
export const get = async (path, query, signal) => (await send("GET", path, { query, signal: inTime(signal) })).json();
export const post = async (path, json, signal = inTime()) => (await send("POST", path, { json, signal })).json();
export const mayEdit = () => session.role !== "reader";
export const signature = () => (session.has_token ? null : localStorage.getItem("name") || null);

export async function routedModels() {
  session.models ??= (await get("models")).models.filter((model) => model.is_routed);
  return session.models;
}
