export { assetPath } from "../store/assets.ts";
