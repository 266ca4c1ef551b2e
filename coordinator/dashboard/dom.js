// Building and updating the page. Text only ever becomes a text node, so it cannot become markup.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */

const handlerNames = new WeakMap();

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") {
      element[name] = value;
      handlerNames.set(element, [...handlerNames.get(element) ?? [], name]);
    } else if (value !== null && value !== undefined && value !== false) {
      element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : value);
    }
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/**
 * An attribute that is a function, such as `onclick`, is a handler. A redraw may move it to the
 * element on show, so it finds that through its event. `key` tells an element from its siblings.
 * @param {string} tag
 * @param {Record<string, unknown> | null} [attributes]
 * @param {...Content} children
 * @returns {HTMLElement}
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, unknown> | null} [attributes]
 * @param {...Content} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// A node only ever turns into one of the same identity, so a link never becomes another row's.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const name = node.dataset.key ?? node.getAttribute("id") ?? node.getAttribute("name");
  return `${node.nodeName} ${name ?? node.classList[0]}`;
}

function patchChildren(shown, wanted) {
  const spare = new Map();
  for (const node of [...shown.childNodes].reverse()) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const pairs = [...wanted.childNodes].map((fresh) => [spare.get(identity(fresh))?.pop(), fresh]);
  for (const node of [...spare.values()].flat()) node.remove();

  let next = shown.firstChild;
  for (const [old, fresh] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? fresh, next);
    if (old?.nodeType === Node.ELEMENT_NODE) patchElement(old, fresh);
    else if (old && old.data !== fresh.data) old.data = fresh.data;
  }
}

function patchElement(shown, wanted) {
  const isNewValue = shown.defaultValue !== wanted.defaultValue;
  const isReaders = (name) => name === "open" && shown.nodeName === "DETAILS";
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && !isReaders(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value && !isReaders(name)) shown.setAttribute(name, value);
  }
  const names = handlerNames.get(wanted) ?? [];
  for (const name of [...handlerNames.get(shown) ?? [], ...names]) shown[name] = wanted[name];
  handlerNames.set(shown, names);
  if (isNewValue && shown !== document.activeElement) shown.value = wanted.value;
  patchChildren(shown, wanted);
}

/**
 * Gives `shown` this content. It keeps the nodes that it can, and with them the focus, the scroll
 * and what was typed or unfolded. A field takes a value that has changed, unless it has the focus.
 * @param {Element} shown
 * @param {...Content} content
 */
export function patch(shown, ...content) {
  const focused = document.activeElement;
  patchChildren(shown, html("div", null, content));
  // A row that changed places has lost it.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}
