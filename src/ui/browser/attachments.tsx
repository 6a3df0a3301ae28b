import { useState } from "preact/hooks";
import type { TestRunResult } from "../../index.js";
import { isImage } from "../media.js";
import { address } from "./api.js";
import { visible } from "./format.js";
import { Icon } from "./icons.js";

interface Props {
  readonly run: string;
  readonly paths: readonly string[];
  readonly left?: TestRunResult["left"];
}

const AT_FIRST = 24;

/** Files of a run: pictures as thumbnails, and the others as links. */
export function Attachments({ run, paths, left = [] }: Props) {
  const [most, setMost] = useState(AT_FIRST);
  const urlOf = (path: string) => address("api/evidence/file", { run, path });
  const [pictures, others] = [paths.filter(isImage), paths.filter((path) => !isImage(path))];
  return (
    <>
      {pictures.length > 0 && (
        <div class="gallery">
          {pictures.slice(0, most).map((path) => (
            <a href={urlOf(path)} target="_blank" rel="noreferrer" title={visible(path)}>
              <img class="picture" src={urlOf(path)} alt={visible(path)} loading="lazy" />
              <span class="title">{visible(path.slice(path.lastIndexOf("/") + 1))}</span>
            </a>
          ))}
        </div>
      )}
      <ul class="paths">
        {others.slice(0, most).map((path) => (
          <li>
            <Icon name="file" />
            <a class="title" href={urlOf(path)} target="_blank" rel="noreferrer">
              {visible(path)}
            </a>
          </li>
        ))}
        {left.slice(0, most).map(({ path, reason }) => (
          <li>
            <Icon name="warning" />
            <span class="title">{visible(path)}</span>
            <span class="muted">not kept: {reason}</span>
          </li>
        ))}
        {Math.max(pictures.length, others.length, left.length) > most && (
          <li>
            <button type="button" class="link" onClick={() => setMost(most * 4)}>
              Show more
            </button>
          </li>
        )}
      </ul>
    </>
  );
}
