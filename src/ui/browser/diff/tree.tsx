import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { ChangedFile } from "../../../index.js";
import { visible } from "../format.js";
import { Icon } from "../icons.js";

interface Row {
  readonly path: string;
  readonly name: string;
  readonly depth: number;
  /** A file's place in the list. Undefined for a folder. */
  readonly index?: number;
}

const ROW_PX = 28;
const INDENT_PX = 12;

/** Folders come before files, as in the tree. */
export function inTreeOrder(files: readonly ChangedFile[]): ChangedFile[] {
  const keyed = files.map((file) => ({
    file,
    key: file.path.toLowerCase().replace(/([^/]*)\//g, "\0$1\0") + file.path,
  }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ file }) => file);
}

/** Draws only the rows that are in view. */
export function Tree({
  files,
  current,
  onChoose,
}: {
  files: readonly ChangedFile[];
  current: number;
  onChoose(index: number): void;
}) {
  const [closed, setClosed] = useState<ReadonlySet<string>>(new Set());
  const [scrolled, setScrolled] = useState(0);
  const rows = useMemo(() => rowsOf(files, closed), [files, closed]);
  const box = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const top = rows.findIndex(({ index }) => index === current) * ROW_PX;
    const { scrollTop = 0, clientHeight = 0 } = box.current ?? {};
    if (top >= 0 && (top < scrollTop || top > scrollTop + clientHeight - ROW_PX))
      box.current?.scrollTo(0, top - clientHeight / 2);
  }, [current]);
  const toggle = (path: string) =>
    setClosed(new Set(closed.has(path) ? [...closed].filter((other) => other !== path) : [...closed, path]));
  const first = Math.max(0, Math.floor(scrolled / ROW_PX) - 5);
  return (
    <nav
      class="tree"
      aria-label="Files"
      ref={box}
      onScroll={({ currentTarget }) => setScrolled(currentTarget.scrollTop)}
    >
      <div style={{ height: `${rows.length * ROW_PX}px`, paddingTop: `${first * ROW_PX}px` }}>
        {rows.slice(first, first + 10 + screen.height / ROW_PX).map(({ path, name, depth, index }) => {
          const file = files[index ?? -1];
          return (
            <button
              type="button"
              key={index ?? path}
              title={visible(path)}
              style={{ paddingLeft: `${depth * INDENT_PX + (file ? 24 : 4)}px` }}
              aria-expanded={file ? undefined : !closed.has(path)}
              aria-current={index === current || undefined}
              onClick={() => (index === undefined ? toggle(path) : onChoose(index))}
            >
              {!file && <Icon name="chevron" />}
              <Icon name={file ? "file" : "folder"} />
              <span class="title">{visible(name)}</span>
              {file && <Icon name={file.status} label={file.status} />}
            </button>
          );
        })}
      </div>
    </nav>
  );
}

interface Folder {
  readonly folders: Map<string, Folder>;
  readonly files: [name: string, index: number][];
}

function rowsOf(files: readonly ChangedFile[], closed: ReadonlySet<string>): Row[] {
  const top: Folder = { folders: new Map(), files: [] };
  files.forEach(({ path }, index) => {
    const names = path.split("/");
    let folder = top;
    for (const name of names.slice(0, -1)) {
      const inner = folder.folders.get(name) ?? { folders: new Map(), files: [] };
      folder.folders.set(name, inner);
      folder = inner;
    }
    folder.files.push([names.at(-1) ?? "", index]);
  });
  const rows: Row[] = [];
  const addFolder = (name: string, folder: Folder, above: string, depth: number): void => {
    // A folder that holds nothing but another shares its row.
    const [only, ...others] = folder.folders;
    if (only && others.length + folder.files.length === 0) addFolder(`${name}/${only[0]}`, only[1], above, depth);
    else if (rows.push({ path: above + name, name, depth }) && !closed.has(above + name))
      addInside(folder, `${above}${name}/`, depth + 1);
  };
  const addInside = (folder: Folder, above: string, depth: number) => {
    for (const [name, inner] of folder.folders) addFolder(name, inner, above, depth);
    for (const [name, index] of folder.files) rows.push({ path: above + name, name, depth, index });
  };
  addInside(top, "", 0);
  return rows;
}
