// Light, dark, or whichever the system has. It is applied before the first paint.

const KEY = "creel-theme";
export const THEMES = ["system", "light", "dark"];

export const theme = () => document.documentElement.dataset.theme;

/** @param {string} name */
export function setTheme(name) {
  document.documentElement.dataset.theme = name;
  localStorage.setItem(KEY, name);
  dispatchEvent(new Event("theme"));
}

document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  dispatchEvent(new Event("theme")),
);
