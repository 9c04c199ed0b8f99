// What is on screen is named after the # in the URL, so that it can be bookmarked and sent to a colleague.

import { withQuery } from "./api.js";

export const addressOf = (page, query) => withQuery(`#/${page}`, query);

export function go(page, query) {
  location.hash = addressOf(page, query);
}

export function currentAddress() {
  const [, page, query] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}
