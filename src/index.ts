export { TrueupError } from "./core/errors.js";
