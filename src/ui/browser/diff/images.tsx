import { useState } from "preact/hooks";

/** An SVG is shown through `img` too, in which no script of its runs. */
export function Images({ before, after }: { before?: string; after?: string }) {
  return (
    <div class="images">
      {before && <Side url={before} title={after ? "Before" : "Deleted"} tone="bad" />}
      {after && <Side url={after} title={before ? "After" : "Added"} tone="good" />}
    </div>
  );
}

function Side({ url, title, tone }: { url: string; title: string; tone: string }) {
  const [size, setSize] = useState("");
  return (
    <figure class={tone}>
      <figcaption>
        {title} <span class="muted">{size}</span>
      </figcaption>
      <img
        class="picture"
        src={url}
        alt={title}
        onLoad={({ currentTarget }) => setSize(`${currentTarget.naturalWidth} × ${currentTarget.naturalHeight}`)}
        onError={() => setSize("cannot be shown")}
      />
    </figure>
  );
}
