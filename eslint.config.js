import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".*/", "build/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-sequences": ["error", { allowInParentheses: false }], "no-var": "error", "prefer-const": "error" } },
  // The geometry gets no globals, so that it cannot come to depend on a page.
  { files: ["app/browser/**"], ignores: ["app/browser/geometry/**"], languageOptions: { globals: globals.browser } },
];
