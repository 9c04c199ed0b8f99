// What a browser tells about the tab and the network. Node has neither, and a worker has only the network.

export function isHidden() {
  return globalThis.document?.visibilityState === "hidden";
}

/** Calls back, with the event's name, when the network changes or the tab returns. Returns a function that stops that. */
export function watchPage(callback) {
  const watching = new AbortController();
  const { signal } = watching;
  const tell = (event) => callback(event.type);
  for (const name of ["online", "offline", "pageshow"]) globalThis.addEventListener?.(name, tell, { signal });
  globalThis.document?.addEventListener("visibilitychange", (event) => isHidden() || tell(event), { signal });
  return () => watching.abort();
}
