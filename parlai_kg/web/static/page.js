// What all our pages use. Strings become text nodes and are never parsed as HTML.

export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

// GET, or POST when there is a body. A refusal throws an Error that has the server's reason and `status`.
export async function request(path, key, body, method = body ? "POST" : "GET") {
  let response;
  try {
    response = await fetch(path, {
      method,
      headers: { Authorization: `Bearer ${encodeURIComponent(key)}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
    });
  } catch {
    throw new Error("The server cannot be reached. Check your connection and try again.");
  }
  if (response.ok) return response.json();
  const { detail, error } = await response.json().catch(() => ({ detail: "The server had a problem. Try again." }));
  throw Object.assign(new Error(detail ?? error?.message), { status: response.status });
}

// A link carries its key after the #, which browsers send to no server and no log.
export function keyFromLink() {
  addEventListener("hashchange", () => location.reload());
  return location.hash.slice(1);
}
