import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", { property: "innerHTML" }],
    },
  },
  {
    files: ["userspace/frontends/viewer/web/**"],
    languageOptions: { globals: globals.browser },
  },
  {
    files: ["tests/browser/**"],
    languageOptions: { globals: { ...globals.browser, ...globals.node } },
  },
];
