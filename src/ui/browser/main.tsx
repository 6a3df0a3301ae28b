import "./styles/base.css";
import "./styles/controls.css";
import "./styles/parts.css";
import "./styles/dialog.css";
import "./styles/lists.css";
import "./styles/workspace.css";
import "./styles/diff.css";
import "./styles/patch.css";
import "./styles/runs.css";
import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { ActionsProvider } from "./actions.js";
import { address, OFFLINE } from "./api.js";
import { Icon } from "./icons.js";
import { KeyHelp, useKeys } from "./keys.js";
import { type Live, useLive } from "./live.js";
import { Overview } from "./overview.js";
import { FailureNote } from "./parts.js";
import { usePreference } from "./preferences.js";
import { Removed } from "./removed.js";
import { go, linkTo, type Route, useRoute } from "./route.js";
import { Run } from "./run.js";
import { Runs } from "./runs.js";
import { WorkspaceView } from "./workspace.js";

const PROJECT = document.body.dataset.project;

const TABS = [
  { view: undefined, icon: "branch", title: "Workspaces" },
  { view: "runs", icon: "flask", title: "Test runs" },
  { view: "removed", icon: "archive", title: "Removed" },
] as const;

const CONNECTION = { connecting: "Connecting", live: "Live", lost: "Offline" };

function App() {
  const route = useRoute();
  const live = useLive(route.workspace);
  useLayoutEffect(() => {
    const place = route.workspace ?? TABS.find(({ view }) => view === route.view)?.title;
    document.title = `${place ?? "Workspaces"} · ${PROJECT} · Coppice`;
  }, [route]);
  return (
    <ActionsProvider pulses={live.pulses}>
      <Header route={route} live={live} />
      {live.connection === "lost" && <FailureNote failure={OFFLINE} />}
      <View route={route} live={live} />
    </ActionsProvider>
  );
}

function View({ route, live }: { route: Route; live: Live }) {
  const { workspace, view, run } = route;
  if (workspace !== undefined) return <WorkspaceView key={workspace} route={{ ...route, workspace }} live={live} />;
  if (view === "runs") return run === undefined ? <Runs /> : <Run id={run} />;
  return view === "removed" ? <Removed pulses={live.pulses} /> : <Overview pulses={live.pulses} />;
}

function Header({ route, live: { connection, pulses } }: { route: Route; live: Live }) {
  const [theme, switchTheme] = useTheme();
  const [showsHelp, setShowsHelp] = useState(false);
  useKeys({
    ...Object.fromEntries(TABS.map(({ view }, at) => [at + 1, () => go({ view })])),
    t: switchTheme,
    "?": () => setShowsHelp(true),
  });
  return (
    <header class="top">
      <a class="brand" href={linkTo({})}>
        <img src={address("icon.svg")} alt="" />
        <span class="muted">Coppice /</span>
        <strong>{PROJECT}</strong>
      </a>
      <nav aria-label="Sections">
        {TABS.map(({ view, icon, title }) => (
          <a href={linkTo({ view })} aria-current={view === route.view && "page"}>
            <Icon name={icon} />
            {title}
            {view === undefined && pulses.size > 0 && <span class="counter">{pulses.size}</span>}
          </a>
        ))}
      </nav>
      <span class={`connection ${connection}`}>{CONNECTION[connection]}</span>
      <button type="button" class="button square" title="Light or dark (t)" onClick={switchTheme}>
        <Icon name={theme === "dark" ? "sun" : "moon"} />
      </button>
      <button type="button" class="button square" title="Keyboard shortcuts (?)" onClick={() => setShowsHelp(true)}>
        <Icon name="keyboard" />
      </button>
      {showsHelp && <KeyHelp onClose={() => setShowsHelp(false)} />}
    </header>
  );
}

/** Choosing what the system has goes back to following the system. */
function useTheme(): [string, () => void] {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = system === "dark" ? "light" : "dark";
  const [choice, choose] = usePreference("theme", ["system", other]);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = choice;
  }, [choice]);
  return [choice === "system" ? system : choice, () => choose()];
}

render(<App />, document.body);
