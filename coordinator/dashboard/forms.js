// Pieces of the pages that take input, and of those that show what a source has sent.

import { html } from "./dom.js";
import { withCode } from "./parts.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {(label: string, control: HTMLElement, note?: Content) => HTMLElement} */
export function field(label, control, note) {
  return html("label", { class: "field", key: label },
    html("span", null, label), control, note && html("span", { class: "note" }, note));
}

/**
 * A text field that keeps what is typed in `values[name]`.
 * @param {Record<string, any>} values
 * @param {string} name
 * @param {Record<string, unknown>} [attributes]
 * @returns {HTMLElement}
 */
export function textInput(values, name, attributes) {
  return html("input", {
    name, value: values[name], autocomplete: "off", autocapitalize: "off", spellcheck: "false",
    oninput({ target }) {
      values[name] = target.value;
    },
    ...attributes,
  });
}

/**
 * @param {string} name
 * @param {[string, string][]} options Each is a value and its label.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 * @returns {HTMLElement}
 */
export function select(name, options, chosen, choose) {
  return html("select", { name, required: true, onchange: ({ target }) => choose(target.value) },
    options.map(([value, label]) =>
      html("option", { key: value, value, selected: value === chosen }, label)));
}

/**
 * A link to a page of ours that stands among buttons.
 * @type {(href: string, label: string) => HTMLElement}
 */
export function buttonLink(href, label) {
  return html("a", { href, class: "button", key: label }, label);
}

/**
 * An address that a source has sent is a link only if it is a web address.
 * @type {(url: unknown) => Content}
 */
export function outsideLink(url) {
  if (typeof url !== "string") return null;
  return /^https?:\/\//i.test(url)
    ? html("a", { href: url, rel: "noreferrer", target: "_blank" }, url) : url;
}

/**
 * As people paste it, an address may lack its scheme or have a feed reader's.
 * @type {(text: string) => string}
 */
export function wholeUrl(text) {
  const url = text.trim().replace(/^feed:(\/\/)?/i, "");
  return url.includes("://") ? url : `https://${url}`;
}

/**
 * The errors or warnings of a write.
 * @param {{message: string, hint: ?string, line?: number}[] | undefined} findings
 * @param {string} tone
 * @param {(finding: any) => Content} [where] What stands before a finding that has a line.
 * @returns {Content}
 */
export function findingList(findings, tone, where) {
  return findings?.length > 0 && html("ul", { class: `notice findings ${tone}`, key: tone },
    findings.map((finding) => html("li", null,
      finding.line > 0 && where && [where(finding), " "],
      finding.message,
      finding.hint && html("p", { class: "hint" }, withCode(finding.hint)))));
}
