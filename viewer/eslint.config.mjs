import { createRequire } from "node:module";
import process from "node:process";

// The packages lie in the cache, beside the eslint that reads this.
const { configs } = createRequire(process.argv[1])("@eslint/js");

const MARKUP = "/^(innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|srcdoc|write|writeln)$/";

export default [
  configs.recommended,
  {
    files: ["**/*.js"],
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      "no-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: `MemberExpression > Identifier.property[name=${MARKUP}]`,
          message: "Text must never become markup.",
        },
        {
          selector:
            "ImportDefaultSpecifier, ImportNamespaceSpecifier, ImportExpression, ExportDefaultDeclaration, " +
            "ExportNamedDeclaration[declaration=null]",
          message: "The build joins modules by dropping their imports, so it knows only plain, named ones.",
        },
      ],
    },
  },
];
