// Calls the API, as whoever has signed in.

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

export async function send(method, path, { query, json, body, headers } = {}) {
  headers = { ...headers, "x-csrf-token": session.csrf_token ?? "" };
  if (json) [body, headers["content-type"]] = [JSON.stringify(json), "application/json"];
  const reply = await fetch(`v1/${path}${queryOf(query)}`, { method, headers, body }).catch(() => {
    throw new ApiError(0, "The server does not answer. Check that lexstream is running, and try again.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && path !== "session") dispatchEvent(new Event("signedout"));
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, problem.detail ?? `The server answered ${reply.status}. Try again.`);
}

export const get = async (path, query) => (await send("GET", path, { query })).json();
export const post = async (path, json) => (await send("POST", path, { json })).json();
export const mayEdit = () => session.role !== "reader";
export const signature = () => (session.has_token ? null : localStorage.getItem("name") || null);

export async function routedModels() {
  session.models ??= (await get("models")).models.filter((model) => model.is_routed);
  return session.models;
}
