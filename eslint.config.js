// The rules for the viewer's page and its tests. Most of them keep out idioms that make code short
// and hard to read.

import js from "@eslint/js";
import globals from "globals";

const PACKED_IDIOMS = [
  {
    selector:
      "VariableDeclarator[id.type='ArrayPattern'][init.type='ArrayExpression']",
    message: "Declare each value on its own.",
  },
  {
    selector: "AssignmentExpression[left.type='ArrayPattern']",
    message: "Assign each value in its own statement.",
  },
  {
    selector: "CallExpression[callee.property.name='forEach']",
    message: "Write a for loop.",
  },
];

export default [
  js.configs.recommended,
  {
    rules: {
      curly: "error",
      eqeqeq: "error",
      "max-lines-per-function": ["error", { max: 60, skipComments: true }],
      "no-multi-assign": "error",
      "no-nested-ternary": "error",
      "no-param-reassign": "error",
      "no-plusplus": ["error", { allowForLoopAfterthoughts: true }],
      // Names in a capture can contain anything, so they must never be parsed as HTML.
      "no-restricted-properties": ["error", { property: "innerHTML" }],
      "no-restricted-syntax": ["error", ...PACKED_IDIOMS],
      "no-return-assign": ["error", "always"],
      "no-sequences": ["error", { allowInParentheses: false }],
      "no-shadow": "error",
      "no-unused-expressions": "error",
      "no-var": "error",
      "one-var": ["error", "never"],
      "prefer-const": "error",
    },
  },
  {
    files: ["userspace/frontends/viewer/web/**/*.js"],
    languageOptions: { globals: globals.browser },
  },
  {
    files: ["tests/browser/**"],
    languageOptions: { globals: { ...globals.browser, ...globals.node } },
  },
];
