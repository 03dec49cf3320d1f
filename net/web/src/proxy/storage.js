// A sandboxed page has no storage or cookies, and Spark's scripts fail without them. These stand
// in, and last as long as the tab's name.

(() => {
  /** @type {Map<string, string>} */
  let items = new Map();
  try {
    items = new Map(JSON.parse(window.name));
  } catch {
    // It is the tab's first page.
  }
  const save = () => void (window.name = JSON.stringify([...items]));
  /** @type {Storage} */
  const value = {
    get length() {
      return items.size;
    },
    key: (index) => [...items.keys()][index] ?? null,
    getItem: (key) => items.get(String(key)) ?? null,
    setItem: (key, item) => (items.set(String(key), String(item)), save()),
    removeItem: (key) => (items.delete(String(key)), save()),
    clear: () => (items.clear(), save()),
  };
  Object.defineProperties(window, { localStorage: { value }, sessionStorage: { value } });
  Object.defineProperty(document, "cookie", { get: () => "", set() {} });
})();
