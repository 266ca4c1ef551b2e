// The register of pages. A module adds its own as it loads, and main.js shows them.

/**
 * @typedef {[string, ...import("./dom.js").Content[]]} Drawing A title, and then the content.
 *
 * @typedef {object} Visit One stay at one address.
 * @property {Record<string, any>} state The view's own, from one drawing to the next.
 * @property {(drawing: Drawing) => void} show Shows something before the view has finished.
 * @property {boolean} resting Set it, and the view is called again only by `redraw`.
 * @property {boolean} [hasArrived] The view has finished a drawing.
 * @property {{state: Record<string, any>, href?: string}} [earlier] After Back or Forward: the
 *   state of the last stay here, and the link by which it ended.
 *
 * @callback View It is called every few seconds, and after each action.
 * @param {Record<string, string>} parameters The address's query.
 * @param {string} subject
 * @param {Visit} visit
 * @returns {Drawing | Promise<Drawing>}
 *
 * @typedef {object} Page
 * @property {View} [list] For #/SECTION.
 * @property {View} [one] For #/SECTION/SUBJECT.
 * @property {{label: string, order: number, when?: () => boolean}} [tab] Its navigation entry.
 * @property {string} [under] For a page with no tab, the section whose tab is marked.
 */

/** @type {Map<string, Page>} */
export const pages = new Map();

let drawAgain = async () => {};

/**
 * @param {string} section
 * @param {Page} page
 */
export function registerPage(section, page) {
  pages.set(section, page);
}

/** @param {() => Promise<void>} draw What `redraw` does. */
export function setRedraw(draw) {
  drawAgain = draw;
}

/** @returns {Promise<void>} Resolves when the view on show has been called again. */
export function redraw() {
  return drawAgain();
}

/** @returns {{section: string, subject: string, parameters: Record<string, string>}} */
export function currentPlace() {
  const [, section, subject, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/);
  // Unlike decodeURIComponent, this takes a stray % as it is.
  const decoded = new URLSearchParams(`s=${subject.replace(/[+&]/g, encodeURIComponent)}`).get("s");
  return {
    section: section || "overview",
    subject: decoded,
    parameters: Object.fromEntries(new URLSearchParams(query)),
  };
}
