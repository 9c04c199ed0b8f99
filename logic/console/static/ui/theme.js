// Light or dark: the system's choice, until the reader makes another.

const STORED_THEME = "longline.theme";
const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem(STORED_THEME) ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(STORED_THEME, wanted === system ? "" : wanted);
  restoreTheme();
}
