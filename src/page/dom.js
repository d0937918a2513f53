// Views describe what they want, and patch() changes only what differs. So focus, selected text and
// scroll positions outlast an update. Strings become text nodes: nothing here parses markup.

/**
 * `key` tells siblings apart, and `on...` is an event handler. A control always shows its
 * `value`. The rest are attributes.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props
 * @typedef {{tag: string, props: Props, children: Child[]}} Description
 * @typedef {Description | string | number | false | null | undefined | Children} Child
 * @typedef {Array<Child>} Children
 */

const SVG_TAGS = new Set(["svg", "rect", "path"]);

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag with any classes, as in "p.note.quiet".
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {Description}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

/**
 * A child with no key is known by its place, in which absent siblings count too.
 * @param {Child[]} children
 * @param {string} place
 * @param {Map<string, Description | string>} found
 */
function flatten(children, place, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) {
      flatten(child, `${place}${index}.`, found);
    } else if (typeof child === "object" && child) {
      const { key } = child.props;
      found.set(`${place}${key === undefined ? index : `#${key}`} ${child.tag}`, child);
    } else if (child || child === 0) {
      found.set(`${place}${index}`, String(child));
    }
  });
  return found;
}

/**
 * @param {Element} element
 * @param {Props} before
 * @param {Props} after
 */
function setProps(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) {
      element.removeEventListener(name.slice(2), /** @type {EventListener} */ (before[name]));
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (value === false || value === null || value === undefined) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
}

/**
 * The attribute is only where a control starts. A menu needs its options first.
 * @param {Element} element
 * @param {Props[string]} value
 */
function showValue(element, value) {
  const isControl = element instanceof HTMLInputElement || element instanceof HTMLSelectElement;
  if (isControl && typeof value === "string" && element.value !== value) element.value = value;
}

/** @param {Description | string} wanted */
function create(wanted) {
  if (typeof wanted === "string") return document.createTextNode(wanted);
  return SVG_TAGS.has(wanted.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", wanted.tag)
    : document.createElement(wanted.tag);
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const wanted = flatten(children, "", new Map());
  /** @type {Map<string, Node>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (key !== undefined && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }

  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child);
    if (typeof child === "string") {
      if (node.nodeValue !== child) node.nodeValue = child;
    } else if (node instanceof Element) {
      setProps(node, drawn.get(node)?.props ?? {}, child.props);
      patch(node, child.children);
      showValue(node, child.props.value);
    }
    drawn.set(node, { key, props: typeof child === "string" ? {} : child.props });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
