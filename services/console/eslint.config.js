import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];
const banned = markup.map((property) => ({
  property,
  message: "Build nodes with dom.js, so that text stays text.",
}));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-restricted-properties": ["error", ...banned] },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
