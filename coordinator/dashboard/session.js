// Who is signed in, and what they may do. The token lasts as long as the tab.

import { html, patch } from "./dom.js";

/** @typedef {"read" | "operate" | "edit" | "admin"} Role */

const TOKEN_KEY = "picket-token";
const ROLES = ["read", "operate", "edit", "admin"];

const signInDialog = document.getElementById("sign-in");
let pendingSignIn = null;
let me = { name: null, role: "read", prefix: null };

/** @returns {string | null} */
export function storedToken() {
  return sessionStorage.getItem(TOKEN_KEY);
}

/**
 * @param {string} complaint What was wrong with the last token.
 * @returns {Promise<void>} Resolves when another has been given.
 */
export function askForToken(complaint) {
  pendingSignIn ??= new Promise((resolve) => {
    const form = signInDialog.querySelector("form");
    document.getElementById("sign-in-error").textContent = complaint;
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN_KEY, form.elements.token.value.trim());
      form.reset();
      pendingSignIn = null;
      signInDialog.close();
      resolve();
    };
    signInDialog.onclose = () => pendingSignIn && !signInDialog.open && signInDialog.showModal();
    signInDialog.showModal();
  });
  return pendingSignIn;
}

// Loading the page again leaves nothing of what the token was shown.
function signOut() {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}

/** @param {{name: ?string, role: Role, prefix: ?string}} answer What /v1/me gave. */
export function setIdentity(answer) {
  me = answer;
  const may = `${me.role === "read" ? "read only" : me.role}${me.prefix ? `, ${me.prefix}…` : ""}`;
  patch(document.getElementById("identity"), storedToken() && [
    html("span", { class: "who" }, me.name), html("span", { class: "badge" }, may),
    html("button", { type: "button", class: "quiet", onclick: signOut }, "Sign out"),
  ]);
}

/**
 * The coordinator decides. This only spares the reader a button that would be refused.
 * @param {Role} role The least that is needed.
 * @returns {boolean}
 */
export function allows(role) {
  return ROLES.indexOf(me.role) >= ROLES.indexOf(role);
}

/** @returns {boolean} False for a token with a prefix, which sees nothing of the whole system. */
export function seesAll() {
  return !me.prefix;
}
