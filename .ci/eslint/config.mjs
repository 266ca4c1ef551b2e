// ESLint's rules. .ci/run names this file from the top of the project, where its patterns start.

import js from "@eslint/js";
import jsdoc from "eslint-plugin-jsdoc";
import globals from "globals";

export default [
  // These are older than the check.
  { ignores: ["tests/bench/peers/poller.js", "tests/e2e/node/receive.js"] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      "eqeqeq": "error",
      "max-len": ["error", 100],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["coordinator/dashboard/*.js"],
    languageOptions: { globals: globals.browser },
    plugins: { jsdoc },
    rules: {
      // What comes from outside stays text as long as nothing parses markup.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"]
        .map((property) => ({ property, message: "Build it with html() of dom.js." }))],
      "no-restricted-globals": ["error", ...["fetch", "XMLHttpRequest"]
        .map((name) => ({ name, message: "client.js gives a request its time limit and turn." }))],
      "jsdoc/require-jsdoc": ["error", {
        publicOnly: true, require: { FunctionDeclaration: true, ArrowFunctionExpression: true },
      }],
      "jsdoc/check-param-names": ["error", { checkDestructured: false }],
      "jsdoc/require-param-type": "error",
      "jsdoc/require-returns-type": "error",
      "jsdoc/valid-types": "error",
    },
  },
  { files: ["coordinator/dashboard/client.js"], rules: { "no-restricted-globals": "off" } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
