/** What Windows and actions/upload-artifact refuse in a name. */
const UNPORTABLE = /[\p{Cc}":<>|*?\\]/gu;

export function percentEncode(character: string): string {
  return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
}

export function portable(path: string): string {
  return path.replace(UNPORTABLE, percentEncode);
}

/** Whether unpacking `path` stays inside the folder, and out of any repository's own files. */
export function isSafePath(path: string): boolean {
  return !/^[a-z]:|\0/i.test(path) && path.split("/").every((name) => !/^(\.{0,2}|\.git)$/i.test(name));
}

export function isHidden(path: string): boolean {
  return /(^|\/)\./.test(path);
}
