/** The files that the page shows as pictures. No other is ever served as more than text. */
const MEDIA_TYPES = new Map([
  ["apng", "image/apng"],
  ["avif", "image/avif"],
  ["bmp", "image/bmp"],
  ["gif", "image/gif"],
  ["ico", "image/x-icon"],
  ["jpeg", "image/jpeg"],
  ["jpg", "image/jpeg"],
  ["png", "image/png"],
  ["svg", "image/svg+xml"],
  ["webp", "image/webp"],
]);

export function extensionOf(path: string): string {
  return path.replace(/^.*[./]/s, "").toLowerCase();
}

export function mediaTypeOf(path: string): string | undefined {
  return /\.[^/]+$/.test(path) ? MEDIA_TYPES.get(extensionOf(path)) : undefined;
}

export function isImage(path: string): boolean {
  return mediaTypeOf(path) !== undefined;
}
