// Run from this directory. tsc knows which names are defined, so ESLint need not.
import { createRequire } from "node:module";
import { realpathSync } from "node:fs";

// The rules are found beside ESLint itself, wherever that is installed.
const js = createRequire(realpathSync(process.argv[1]))("@eslint/js");

export default [{ files: ["assets/*.js"], rules: { ...js.configs.recommended.rules, "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
