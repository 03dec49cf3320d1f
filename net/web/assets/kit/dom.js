// Describes elements as values, and brings the page in line with a description.
//
// A string only ever becomes a text node or an attribute, so nobody's text can become markup.
// Elements are changed in place, so focus, selection and scrolling outlast each refresh.

/** @typedef {Record<string, any>} Props */
/** @typedef {Tag | string | number | false | null | undefined | Children} Child */
/** @typedef {Array<Child>} Children */

const SVG = "http://www.w3.org/2000/svg";
/** Set as properties. A widget gets its `spec`, and draws its own children. */
const PROPERTY = /^(on|spec$|value$)/;

class Tag {
  /** @param {string} tag @param {Props} props @param {(Tag | string)[]} children */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

/** @type {WeakMap<Node, Tag>} */
const described = new WeakMap();

/**
 * Describes an element, such as `h("p", "Hello")` or `h("a.button", {href}, "Open")`.
 * @param {string} selector
 * @param {Props | Child} [first]
 * @param {Children} rest
 */
export function h(selector, first, ...rest) {
  const hasProps = first?.constructor === Object;
  const props = /** @type {Props} */ (hasProps ? first : {});
  const [tag, ...classes] = selector.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  const children = flat(hasProps ? rest : [/** @type {Child} */ (first), rest]);
  return new Tag(tag || "div", { ...props, class: all || undefined }, children);
}

/**
 * What is absent keeps its place as empty text, so that its siblings keep theirs.
 * @param {Child} child
 * @returns {(Tag | string)[]}
 */
function flat(child) {
  if (Array.isArray(child)) return child.flatMap(flat);
  return [typeof child === "number" ? String(child) : child || ""];
}

/**
 * Gives `parent` these children.
 * @param {Element} parent
 * @param {Children} children
 */
export function render(parent, ...children) {
  let node = parent.firstChild;
  for (const child of flat(children)) {
    const kept = node && matches(node, child) ? node : create(parent, child);
    if (!node) parent.append(kept);
    else if (kept !== node) node.replaceWith(kept);
    if (typeof child !== "string") update(/** @type {HTMLElement} */ (kept), child);
    else if (kept.nodeValue !== child) kept.nodeValue = child;
    node = kept.nextSibling;
  }
  while (node) {
    const spare = node;
    node = node.nextSibling;
    spare.remove();
  }
}

/** @param {Node} node @param {Tag | string} child */
function matches(node, child) {
  if (typeof child === "string") return node instanceof Text;
  const old = described.get(node);
  return old?.tag === child.tag && old.props.key === child.props.key;
}

/** @param {Element} parent @param {Tag | string} child @returns {ChildNode} */
function create(parent, child) {
  if (typeof child === "string") return new Text();
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/** @param {HTMLElement} element @param {Tag} tag */
function update(element, tag) {
  const old = described.get(element)?.props ?? {};
  described.set(element, tag);
  if (!("spec" in tag.props)) render(element, tag.children);
  for (const name in { ...old, ...tag.props }) {
    const value = tag.props[name];
    if (name === "key" || value === old[name]) continue;
    if (PROPERTY.test(name)) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
    } else if (name === "style") {
      // The content security policy allows this, and no style attribute.
      for (const key in { ...old.style, ...value }) {
        element.style.setProperty(key, value?.[key] ?? null);
      }
    } else if (value === false || value === null || value === undefined) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
}
